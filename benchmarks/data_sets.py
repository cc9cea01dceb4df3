"""The 22 public data sets, without their exact copies, and how they are split and reported."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import datasets

from .tables import print_header, print_row

BINARY = (
    *("haberman", "wisconsin", "breast_cancer", "tictactoe", "banknote"),
    *("krvskp", "spambase", "mushroom", "adult"),
)
MULTICLASS = ("iris", "wine", "digits", "segment", "satimage")
REGRESSION = (
    *("diabetes", "autompg", "concrete", "airfoil"),
    *("wine_red", "power_plant", "cpu_activity", "protein"),
)
NAMES = (*BINARY, *MULTICLASS, *REGRESSION)

# From X, y, whether y is a number, and a seed, to the figures of one split.
Measure = Callable[[Any, Any, bool, int], dict[str, float]]


def read(name: str, folder: Path) -> tuple[pd.DataFrame, Any]:
    frame = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False)
    y = frame.pop("target").to_numpy()
    return frame, y.astype(float) if name in REGRESSION else np.unique(y, return_inverse=True)[1]


def originals(X: Any, y: Any) -> Any:
    """Return the mask of the rows that repeat no earlier row's features and target."""
    return ~pd.DataFrame(X).assign(target=y).duplicated().to_numpy()


def load(name: str, folder: Path | None, *, with_copies: bool = False) -> tuple[Any, Any] | None:
    """Copies flatter every model that knows its training rows, ours and its rivals alike."""
    if hasattr(datasets, f"load_{name}"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    elif folder is None:
        return None
    else:
        frame, y = read(name, folder)
        X = pd.get_dummies(frame).to_numpy(float)
    rows = slice(None) if with_copies else originals(X, y)
    return X[rows], y[rows]


def split(n_rows: int, seed: int) -> list[Any]:
    """Return the training rows and the test rows."""
    return np.split(np.random.default_rng(seed).permutation(n_rows), [int(0.8 * n_rows)])


def mean_error(model: Any, X: Any, y: Any, regression: bool) -> float:
    predictions = model.predict(X)
    return float(np.mean(np.abs(predictions - y) if regression else predictions != y))


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values.dropna()).mean()))


def measured(
    measure: Measure,
    options: argparse.Namespace,
    columns: list[str],
    names: Iterable[str] = NAMES,
    *,
    with_copies: bool = False,
) -> pd.DataFrame:
    """Return each data set's mean figures, and print some columns as they come."""
    print_header("data set", *columns)
    rows = {}
    for name in names:
        if (data := load(name, options.folder, with_copies=with_copies)) is None:
            continue
        # Large data sets cost more, and vary less.
        share = 1 if len(data[1]) < 2000 else 0.4 if len(data[1]) < 8000 else 0.2
        seeds = range(max(1, round(share * options.seeds)))
        runs = Parallel(options.jobs)(delayed(measure)(*data, name in REGRESSION, s) for s in seeds)
        row = rows[name] = pd.DataFrame(runs).mean()
        print_row(name, *(f"{row[each]:.3g}" if each in row else "" for each in columns))
    print()
    return pd.DataFrame(rows).T


def parser(description: str | None, seeds: int = 5) -> argparse.ArgumentParser:
    def folder(text: str) -> Path:
        if not Path(text).is_dir():
            raise argparse.ArgumentTypeError(f"{text} is not a folder")
        return Path(text)

    result = argparse.ArgumentParser(description=description)
    result.add_argument(
        "folder",
        nargs="?",
        type=folder,
        help="of NAME.csv.gz, with the label in `target`; by default scikit-learn's five sets run",
    )
    result.add_argument(
        "--seeds",
        type=int,
        default=seeds,
        help="under 2,000 rows; larger sets get 0.4 as many, and from 8,000 rows 0.2 as many",
    )
    result.add_argument("--jobs", type=int, default=2)
    return result
