"""Everyday ways to a false number, on real tables: copies, oversampling and learnt steps."""

import argparse
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    PACBayesLogisticClassifier,
    UncertifiableError,
)

from .data_sets import load, mean_error, originals, read, split
from .tables import print_header, print_row


class Case(NamedTuple):
    name: str
    bound: float  # NaN if it is withheld
    error: float  # on new rows
    peer: float = np.nan  # that of `LogisticRegression` in the same place


def _bound(model: Any) -> float:
    try:
        return float(model.generalisation_bound_)
    except UncertifiableError:
        return np.nan


def wine_red(folder: Path, seed: int) -> Iterator[Case]:
    """A fifth of the distinct wines are set aside, with all of their copies."""
    X, y = load("wine_red", folder, with_copies=True)
    wines = np.unique(np.column_stack([X, y]), axis=0, return_inverse=True)[1].ravel()
    is_new, is_first = np.isin(wines, split(wines.max() + 1, seed)[1]), originals(X, y)
    for name, rows, groups in (
        ("as it is", ~is_new, None),
        ("copies dropped", ~is_new & is_first, None),
        ("groups=range(n)", ~is_new, range(np.sum(~is_new))),
    ):
        model = CertifiedRegressor(ExtraTreesRegressor(random_state=seed), random_state=seed)
        model.fit(X[rows], y[rows], groups=groups)
        error = mean_error(model, X[is_new & is_first], y[is_new & is_first], True)
        yield Case(f"wine_red, extra trees, {name}", _bound(model), error)


def encoded_adult(folder: Path, seed: int) -> Iterator[Case]:
    frame, y = read("adult", folder)
    rows = originals(frame, y)
    frame, y = frame[rows], y[rows]
    (train, test), numbers = split(len(y), seed), frame.select_dtypes("number").columns

    def error(last: Any) -> float:
        columns = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), list(frame.columns.difference(numbers))),
            (StandardScaler(), list(numbers)),
        )
        model = make_pipeline(columns, last).fit(frame.iloc[train], y[train])
        return mean_error(model, frame.iloc[test], y[test], False)

    peer = error(LogisticRegression(max_iter=1000))
    for name, split_prior in ("default", False), ("split_prior", True):
        own = error(last := PACBayesLogisticClassifier(split_prior=split_prior, random_state=seed))
        yield Case(f"adult, one-hot and scaler, {name}", _bound(last), own, peer)


def oversampled_adult(folder: Path, seed: int) -> Iterator[Case]:
    from imblearn.over_sampling import RandomOverSampler

    X, y = load("adult", folder)
    train, test = split(len(y), seed)
    table = RandomOverSampler(random_state=seed).fit_resample(X[train[:6000]], y[train[:6000]])
    for name, groups in ("as it is", None), ("groups=range(n)", range(len(table[1]))):
        model = CertifiedClassifier(ExtraTreesClassifier(30, random_state=seed), random_state=seed)
        error = mean_error(model.fit(*table, groups=groups), X[test], y[test], False)
        yield Case(f"adult after `RandomOverSampler`, extra trees, {name}", _bound(model), error)


def smote(_: Path, seed: int) -> Iterator[Case]:
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    X, y = np.random.default_rng(seed).normal(size=(4400, 100)), np.arange(4400) % 20 == 0
    model = make_pipeline(SMOTE(random_state=seed), PACBayesLogisticClassifier(split_prior=True))
    error = mean_error(model.fit(X[:400], y[:400]), X[400:], y[400:], False)
    yield Case("noise, `SMOTE` in imbalanced-learn's pipeline", _bound(model[-1]), error)


def real_cases(options: argparse.Namespace) -> Iterator[str]:
    """Copies, oversampling and learnt steps on real tables: means over the seeds."""
    cases = [wine_red, encoded_adult] if options.folder else []
    if find_spec("imblearn"):
        cases += [oversampled_adult, smote] if options.folder else [smote]
    print_header("case", "bound", "withheld", "error on new rows", "`LogisticRegression`'s")
    for case in cases:
        figures = [row for seed in range(options.seeds) for row in case(options.folder, seed)]
        for name, runs in pd.DataFrame(figures).groupby("name", sort=False):
            means = runs[["bound", "error", "peer"]].mean()
            bound, *errors = ("" if np.isnan(each) else f"{each:.3f}" for each in means)
            print_row(name, bound, f"{runs.bound.isna().sum()} of {len(runs)}", *errors)
            if means.bound < means.error and "range(n)" not in name:
                yield f"{name}: the bound is below the error"
