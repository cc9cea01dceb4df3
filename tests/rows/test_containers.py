"""Every container of X, y, groups and weights gives the result of plain arrays, at every entry."""

import datetime
import decimal
import inspect
from functools import cache
from zoneinfo import ZoneInfo

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from synthetic import Classifier, Regressor, may_be_vacuous

import skpacbayes
from skpacbayes import (
    CertifiedClassifier,
    CertifiedIntervalRegressor,
    CertifiedRegressor,
    CertifiedSelectiveClassifier,
    CertifiedSetClassifier,
    CertifiedThresholdClassifier,
    RiskMonitor,
    bound_scorer,
    certify,
    certify_metrics,
    certify_predictions,
    holdout_certificate,
    make_certified_pipeline,
    transfer_certificate,
)
from skpacbayes._rows.sketch import as_numbers
from skpacbayes.plot import (
    AbstentionDisplay,
    BoundCurveDisplay,
    BoundGridDisplay,
    IntervalDisplay,
    ThresholdDisplay,
)

pytestmark = [may_be_vacuous, pytest.mark.filterwarnings("ignore:X has feature names")]

N, RNG, NAMES = 240, np.random.default_rng(0), list("abc")
X = RNG.normal(size=(N, 3))
TARGETS = X[:, 0] + RNG.normal(scale=0.3, size=N)
LABELS = np.where(TARGETS > 0, "yes", "no")
GROUPS, WEIGHTS = RNG.permutation(N) // 2, RNG.integers(1, 5, size=N) / 4
MODEL, LINE = LogisticRegression().fit(X / 2, LABELS), Ridge().fit(X / 2, TARGETS / 2)
INDEX = pd.Index(RNG.permutation(N) + 1000)

TABLES = {
    "lists": np.ndarray.tolist,
    "objects": lambda X: X.astype(object),
    "sparse": sparse.coo_array,
    "pandas": lambda X: pd.DataFrame(X, INDEX, NAMES),
    "nullable": lambda X: pd.DataFrame(X, INDEX, NAMES, dtype="Float64"),
    "pandas on arrow": lambda X: pd.DataFrame(X, INDEX, NAMES, dtype="float64[pyarrow]"),
    "polars": lambda X: pl.DataFrame(X, NAMES),
    "arrow": lambda X: pa.table(list(X.T), NAMES),
}
COLUMNS = {
    "list": np.ndarray.tolist,
    "tuple": lambda values: tuple(values.tolist()),
    "series": lambda values: pd.Series(values, INDEX),
    "values": lambda values: pd.Series(values).values,
    "extension": lambda values: pd.array(values.tolist()),
    "categorical": pd.Categorical,
    "index": pd.Index,
    "on arrow": lambda values: pd.arrays.ArrowExtensionArray(pa.array(values)),
    "polars": pl.Series,
    "arrow": pa.array,
    "chunked": lambda values: pa.chunked_array([values[:100], values[100:]]),
}


def fitted(model, X, y, groups, **params):
    return [model.fit(X, y, groups=groups, **params).generalisation_bound_, model.score(X, y)]


def metrics(X, y, groups, weights):
    given = {"groups": groups, "sample_weight": weights, "max_weight": 1}
    return [certify_metrics(MODEL, X, y, "accuracy", held_out=True, **given).bound("accuracy")]


def own_metrics(X, y, groups, _):
    model = CertifiedClassifier(LogisticRegression()).fit(X, y, groups=groups)
    return [certify_metrics(model, X, y, "accuracy", groups=groups).bound("accuracy")]


def threshold(X, y, groups, _):
    model = CertifiedThresholdClassifier(MODEL, {"recall": 0.6}, pos_label="yes", held_out=True)
    return [model.fit(X, y, groups=groups).threshold_]


def display(X, y, groups, _):
    return ThresholdDisplay.from_estimator(MODEL, X, y, groups=groups, held_out=True).recall


def monitor(_, y, groups, weights):
    given = {"groups": GROUPS, "sample_weight": WEIGHTS, "max_weight": 1}
    watch = RiskMonitor(certify_metrics(MODEL, X, LABELS, "accuracy", held_out=True, **given))
    watch.update(y, MODEL.predict(X), groups=groups, sample_weight=weights)
    return list(watch.summary().encode())


def intervals(X, y, groups, weights):
    model = CertifiedIntervalRegressor(Ridge(solver="lsqr", tol=1e-12), 0.7)
    ends = model.fit(X, y, groups=groups, sample_weight=weights).predict_interval(X)
    return [*ends.ravel(), *IntervalDisplay.from_estimator(model, X, y).y]


def sets(X, y, groups, weights):
    model = CertifiedSetClassifier(LogisticRegression(), 0.9)
    return model.fit(X, y, groups=groups, sample_weight=weights).predict_set(X)


def abstention(X, y, groups, weights):
    model = CertifiedSelectiveClassifier(LogisticRegression(), {"accuracy": 0.7})
    model.fit(X, y, groups=groups, sample_weight=weights)
    shown = AbstentionDisplay.from_estimator(model, X, y)
    return [model.certificate_.bound("answer_rate"), *model.answers(X), *shown.is_wrong]


def predictions(_, y, groups, weights):
    given = {"groups": groups, "sample_weight": weights, "max_weight": 1}
    found = certify_predictions(y, MODEL.predict(X), "accuracy", **given)
    return [found.bound("accuracy"), certify_predictions(LABELS, y, "accuracy").bound("accuracy")]


def transfer(rows, _, groups, __):
    first = CertifiedClassifier(LogisticRegression()).fit(X / 2, LABELS, groups=GROUPS)
    return [transfer_certificate(first, MODEL, rows, groups=groups).bound]


def scorer(X, y, groups, _):
    model = Classifier().fit(X, y, groups=groups)
    return [bound_scorer(model, X, y), certify(model).bound]


def curve(X, y, groups, _):
    given = {"groups": groups, "train_sizes": [1.0], "n_repeats": 1}
    shown = BoundCurveDisplay.from_estimator(Classifier(), X, y, **given)
    return [shown.bounds_, shown.test_risks]


def grid(X, y, groups, _):
    given = {"groups": groups, "alphas": [1], "prior_variances": [1]}
    return BoundGridDisplay.from_estimator(Classifier(), X, y, **given).bounds_


# Each takes X, y, groups and weights.
ENTRIES = {
    "classifier": lambda X, y, g, w: fitted(Classifier(), X, y, g),
    "regressor": lambda X, y, g, w: fitted(Regressor(), X, y, g),
    "pipeline": lambda X, y, g, w: fitted(
        make_certified_pipeline(MaxAbsScaler(), Classifier()), X, y, g
    ),
    "any classifier": lambda X, y, g, w: fitted(
        CertifiedClassifier(LogisticRegression()), X, y, g, sample_weight=w
    ),
    "any regressor": lambda X, y, g, w: fitted(
        CertifiedRegressor(Ridge(solver="lsqr", tol=1e-12)), X, y, g, sample_weight=w
    ),
    "hold-out": lambda X, y, g, w: [holdout_certificate(MODEL, X, y, groups=g).bound],
    "hold-out regressor": lambda X, y, g, w: [holdout_certificate(LINE, X, y, groups=g).bound],
    "metrics": metrics,
    "own metrics": own_metrics,
    "threshold": threshold,
    "display": display,
    "monitor": monitor,
    "interval regressor": intervals,
    "sets": sets,
    "abstention": abstention,
    "predictions": predictions,
    "transfer": transfer,
    "scorer": scorer,
    "curve": curve,
    "grid": grid,
}


def test_every_public_entry_that_takes_rows_is_among_them():
    source = inspect.getsource(inspect.getmodule(fitted)).partition("def fitted")[2]
    # These three are used under other names.
    source += "PACBayesLogisticClassifier PACBayesLinearRegressor CertifiedPipeline"
    for module in (skpacbayes, skpacbayes.plot):
        for name in module.__all__:
            value = getattr(module, name)
            calls = [value, *(getattr(value, m, None) for m in ("fit", "from_estimator", "update"))]
            takes = {
                p
                for call in calls
                if inspect.isroutine(call)
                for p in inspect.signature(call).parameters
            }
            assert name in source or not takes & {"X", "y_true"}, name


def result(entry, table=np.asarray, *columns):
    plain = TARGETS if "regressor" in entry else LABELS, GROUPS, WEIGHTS
    given = [make(values) for make, values in zip(columns, plain, strict=False)] or plain
    found = ENTRIES[entry](table(X), *given)
    plt.close("all")
    return found


expected = cache(result)


def cases():
    """Yield each entry with each container in each place. The quick ones cover each of both."""
    tables, columns = list(TABLES), list(COLUMNS)
    for row, entry in enumerate(ENTRIES):
        for turn in range(len(columns)):
            beside = [columns[(turn + place * (1 + row % 3)) % len(columns)] for place in range(3)]
            marks = () if turn == row % len(columns) else pytest.mark.slow
            table = tables[(turn + 2 * row) % len(tables)]
            yield pytest.param(
                entry, table, beside, marks=marks, id="-".join([entry, table, *beside])
            )


@pytest.mark.parametrize(("entry", "table", "columns"), list(cases()))
def test_containers_give_the_result_of_plain_arrays(entry, table, columns):
    found = result(entry, TABLES[table], *map(COLUMNS.get, columns))
    np.testing.assert_allclose(found, expected(entry), rtol=1e-4)


ODD_COLUMNS = {
    "array": pl.Series(X, dtype=pl.Array(pl.Float64, 3)),
    "matrix": pl.Series(np.stack([X, X], axis=1)),
    "list": pl.Series([[row] * (row % 3) for row in range(N)]),
    "struct": pl.Series([{"n": row, "word": str(row)} for row in range(N)]),
    "binary": pl.Series([bytes([row]) for row in range(N)]),
    "decimal": pl.Series([decimal.Decimal(row) for row in range(N)]),
    "time": pl.Series([datetime.time(row // 60, row % 60) for row in range(N)]),
    "duration": pl.Series([datetime.timedelta(row) for row in range(N)]),
    "huge": pl.Series(range(N), dtype=pl.Int128),
    "object": pl.Series([{row} for row in range(N)], dtype=pl.Object),
}


@pytest.mark.parametrize("kind", ODD_COLUMNS)
def test_a_polars_column_of_any_type_tells_rows_apart_and_may_be_dropped(kind):
    frame = pl.DataFrame(X, NAMES).with_columns(odd=ODD_COLUMNS[kind])
    numbers = as_numbers(frame)
    assert len(np.unique(numbers[:, 3])) >= 2 * N // 3
    np.testing.assert_array_equal(as_numbers(frame[5:9]), numbers[5:9])
    inner = make_pipeline(make_column_transformer(("passthrough", NAMES)), LogisticRegression())
    model = CertifiedClassifier(inner).fit(frame, LABELS)
    assert certify_metrics(model, frame, LABELS, "accuracy").bound("accuracy") > 0.7


def test_mixed_frames_give_the_same_numbers_in_every_library():
    columns = {
        "x": [0.5, None],
        "n": [1, None],
        "m": [3, 2**60],
        "b": [True, False],
        "w": ["a", None],
    }
    first, *others = (
        as_numbers(make(columns))
        for make in (pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch)
    )
    assert first[0, :4].tolist() == [0.5, 1, 3, 1] and first[1, 0] == first[1, 1] == first[1, 4]
    for other in others:
        np.testing.assert_array_equal(other, first)


@pytest.mark.parametrize("make", [pl.Series, pd.Series, lambda times: pl.DataFrame({"t": times})])
def test_a_subgroup_is_found_by_a_time_with_its_zone(make):
    times = [datetime.datetime(2024, month, 1, tzinfo=ZoneInfo("Asia/Tokyo")) for month in (1, 7)]
    found = certify_metrics(MODEL, X, LABELS, "accuracy", held_out=True, by=make(times * (N // 2)))
    for each in found, type(found).from_json(found.to_json()):
        assert each.estimate("accuracy", times[0]) == pytest.approx(
            MODEL.score(X[::2], LABELS[::2])
        )
