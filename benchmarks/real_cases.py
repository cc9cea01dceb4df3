"""Everyday ways to a false number, on real tables: copies, oversampling and learnt steps."""

import argparse
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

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

# Each case's name, its bound or NaN if that is withheld, and its error on new rows.
Cases = Iterator[tuple[str, float, float]]


def _bound(model: Any) -> float:
    try:
        return float(model.generalisation_bound_)
    except UncertifiableError:
        return np.nan


def wine_red(folder: Path, seed: int) -> Cases:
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
        yield f"wine_red, extra trees, {name}", _bound(model), error


def encoded_adult(folder: Path, seed: int) -> Cases:
    frame, y = read("adult", folder)
    rows = originals(frame, y)
    frame, y = frame[rows], y[rows]
    (train, test), numbers = split(len(y), seed), frame.select_dtypes("number").columns
    for name, last in {
        "default": PACBayesLogisticClassifier(random_state=seed),
        "split_prior": PACBayesLogisticClassifier(split_prior=True, random_state=seed),
        "`LogisticRegression`": LogisticRegression(max_iter=1000),
    }.items():
        columns = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), list(frame.columns.difference(numbers))),
            (StandardScaler(), list(numbers)),
        )
        model = make_pipeline(columns, last).fit(frame.iloc[train], y[train])
        bound = 1.0 if isinstance(last, LogisticRegression) else _bound(last)
        error = mean_error(model, frame.iloc[test], y[test], False)
        yield f"adult, one-hot and scaler, {name}", bound, error


def oversampled_adult(folder: Path, seed: int) -> Cases:
    from imblearn.over_sampling import RandomOverSampler

    X, y = load("adult", folder)
    train, test = split(len(y), seed)
    table = RandomOverSampler(random_state=seed).fit_resample(X[train[:6000]], y[train[:6000]])
    for name, groups in ("as it is", None), ("groups=range(n)", range(len(table[1]))):
        model = CertifiedClassifier(ExtraTreesClassifier(30, random_state=seed), random_state=seed)
        error = mean_error(model.fit(*table, groups=groups), X[test], y[test], False)
        yield f"adult after `RandomOverSampler`, extra trees, {name}", _bound(model), error


def smote(_: Path, seed: int) -> Cases:
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    X, y = np.random.default_rng(seed).normal(size=(4400, 100)), np.arange(4400) % 20 == 0
    model = make_pipeline(SMOTE(random_state=seed), PACBayesLogisticClassifier(split_prior=True))
    error = mean_error(model.fit(X[:400], y[:400]), X[400:], y[400:], False)
    yield "noise, `SMOTE` in imbalanced-learn's pipeline", _bound(model[-1]), error


def real_cases(options: argparse.Namespace) -> Iterator[str]:
    """Means over the seeds. A bound of 1 is that of a model with no certificate."""
    warnings.simplefilter("ignore", UserWarning)
    cases = [wine_red, encoded_adult] if options.folder else []
    if find_spec("imblearn"):
        cases += [oversampled_adult, smote] if options.folder else [smote]
    print_header("case", "bound", "withheld", "error on new rows")
    for case in cases:
        figures = [row for seed in range(options.seeds) for row in case(options.folder, seed)]
        table = pd.DataFrame(figures, columns=["name", "bound", "error"])
        for name, runs in table.groupby("name", sort=False):
            bound, error, withheld = runs.bound.mean(), runs.error.mean(), runs.bound.isna().sum()
            shown = "" if np.isnan(bound) else f"{bound:.3f}"
            print_row(name, shown, f"{withheld} of {len(runs)}", f"{error:.4f}")
            if bound < error and "range(n)" not in name:
                yield f"{name}: the bound is below the error"
