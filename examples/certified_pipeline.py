"""Take a raw table, text columns and all, through a grid search to a certified error rate.

    python examples/certified_pipeline.py [table.csv]

The table's label is its column ``target``. Without a path, a small table is made up.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder

from skpacbayes import PACBayesLogisticClassifier, bound_scorer, certify, make_certified_pipeline


def made_up_table(n_rows: int = 2000) -> pd.DataFrame:
    """Return customers who leave or stay, with a rare plan and some missing ages."""
    rng = np.random.default_rng(0)
    age, calls = rng.uniform(18, 80, n_rows), rng.poisson(2, n_rows)
    plan = rng.choice(["monthly", "yearly", "family", "trial"], n_rows, p=[0.5, 0.3, 0.199, 0.001])
    score = (45 - age) / 8 + calls - 3 + 3 * (plan == "monthly") + rng.logistic(size=n_rows)
    age[rng.random(n_rows) < 0.05] = np.nan
    target = np.where(score > 0, "leaves", "stays")
    return pd.DataFrame({"age": age, "calls": calls, "plan": plan, "target": target})


def main(path: str | None = None) -> None:
    # Only an empty cell is missing: "None" and "NA" may well be categories.
    table = pd.read_csv(path, keep_default_na=False, na_values=[""]) if path else made_up_table()
    X, y = table.drop(columns="target"), table["target"]
    columns = make_column_transformer(
        (SimpleImputer(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="infrequent_if_exist", sparse_output=False),
    )
    pipeline = make_certified_pipeline(columns, PACBayesLogisticClassifier(split_prior=True))
    grid = {"columntransformer__remainder__min_frequency": [1, 50]}
    search = GridSearchCV(pipeline, grid, scoring=bound_scorer, cv=2).fit(X, y)
    print(certify(search).summary())


if __name__ == "__main__":
    main(*sys.argv[1:2])
