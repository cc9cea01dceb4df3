"""Set `RiskMonitor` beside MAPIE's `RiskMonitoring`, and count its false alarms.

python -m benchmarks.monitor [at_once] [after_quiet] [false_alarms] [cost]

It needs MAPIE 1.6 or later. With no argument, all four parts run.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from scipy.optimize import brentq

from skpacbayes import RiskMonitor, certify_metrics, holdout_certificate

BOUND, QUIET_ERROR, LATER_ERROR, BATCH, FALSE_ALARM = 0.16, 0.15, 0.25, 50, 0.05
HORIZON = 12_000  # rows after the change. A longer delay counts as this
N_BATCHES = 200  # in a stream with no change


class Recorded:
    """A classifier whose only feature is its prediction."""

    classes_ = np.array([0, 1])

    def predict(self, X: Any) -> Any:
        return X[:, 0]


class RecordedNumbers:
    _estimator_type = "regressor"
    predict = Recorded.predict


def labels(rng: Any, n_rows: int, error: Any) -> tuple[Any, Any]:
    y = rng.integers(2, size=n_rows)
    return y, y ^ (rng.random(n_rows) < error)


def certificates() -> dict[str, Any]:
    """Return hold-out certificates of an error rate of at most 0.16, with and without classes."""
    y = np.arange(2000) % 2
    X = (y ^ (np.arange(2000) < 292))[:, None]
    with_classes = holdout_certificate(Recorded(), X, y)
    delta = brentq(lambda delta: with_classes.with_delta(delta).bound - BOUND, 0.01, 0.2)
    return {
        "one bound": certify_metrics(Recorded(), X, y, "accuracy", held_out=True, delta=delta),
        "with class bounds": with_classes.with_delta(delta),
    }


def our_alarms(certificate: Any, y: Any, predicted: Any) -> Iterator[bool]:
    monitor = RiskMonitor(certificate, false_alarm=FALSE_ALARM)
    for batch in zip(y.reshape(-1, BATCH), predicted.reshape(-1, BATCH), strict=True):
        yield monitor.update(*batch).alarm


def mapie(level: float) -> Any:
    from mapie.exchangeability_testing import RiskMonitoring

    return RiskMonitoring("accuracy", test_level=level, threshold=BOUND, warn=False)


def mapie_alarms(level: float, n_quiet: int, y: Any, predicted: Any) -> Any:
    """Its lower bound at a row depends on earlier rows alone, so one call gives every batch's."""
    n_after = 800 + n_quiet // 3
    while True:
        rows = slice(n_quiet + n_after)
        monitor = mapie(level).update(y[rows], predicted[rows])
        alarms = monitor.online_risk_lower_bound_sequence_history[BATCH - 1 :: BATCH] > BOUND
        if alarms.any() or n_after >= HORIZON:
            return alarms
        n_after *= 2


def delay(n_quiet: int, n_streams: int) -> None:
    # MAPIE spends a quarter of test_level on this side of this test, so 0.2 matches our 0.05.
    methods: dict[str, Callable[..., Any]] = {
        f"MAPIE, test_level={level}": partial(mapie_alarms, level, n_quiet) for level in (0.05, 0.2)
    } | {f"ours, {name}": partial(our_alarms, each) for name, each in certificates().items()}
    delays: dict[str, list[int]] = {name: [] for name in methods}
    for seed in range(n_streams):
        chances = np.repeat([QUIET_ERROR, LATER_ERROR], [n_quiet, HORIZON])
        stream = labels(np.random.default_rng(seed), len(chances), chances)
        for name, alarms in methods.items():
            ends = (BATCH * n - n_quiet for n, on in enumerate(alarms(*stream), 1) if on)
            # An alarm before the change is false, and earns nothing.
            rows = next(ends, HORIZON)
            delays[name].append(rows if rows > 0 else HORIZON)
    print(
        f"Rows from the change to the alarm, after {n_quiet:,} quiet rows, in {n_streams} streams"
    )
    default, matched, *_ = (np.median(each) for each in delays.values())
    for name, each in delays.items():
        low, median, high = np.percentile(each, [25, 50, 75])
        ratios = f"ratios {median / default:.2f} and {median / matched:.2f}"
        print(f"  {name:24} median {median:4.0f}, quartiles {low:4.0f} {high:4.0f}, {ratios}")


def worlds() -> Iterator[tuple[str, Any, float, Callable[[Any], dict[str, Any]]]]:
    """Yield certificates, each with its bound and with batches whose risk is exactly that."""
    rng, held = np.random.default_rng(0), certificates()["one bound"]

    def rows(rng: Any, order: bool = False) -> dict[str, Any]:
        y, predicted = labels(rng, BATCH, BOUND)
        index = np.argsort(y == predicted) if order else slice(None)
        return {"y_true": y[index], "y_pred": predicted[index]}

    yield "classifier", held, BOUND, rows
    yield "classifier, errors first", held, BOUND, partial(rows, order=True)

    errors = rng.exponential(size=(1000, 1))
    capped = holdout_certificate(RecordedNumbers(), errors, np.zeros(1000), loss_cap=4)
    scale = brentq(lambda scale: scale * -np.expm1(-4 / scale) - capped.bound, 0.1, 10)

    def numbers(rng: Any) -> dict[str, Any]:
        return {"y_true": np.zeros(BATCH), "y_pred": -np.sort(-rng.exponential(scale, BATCH))}

    yield "regressor, largest errors first", capped, capped.bound, numbers

    def patients(rng: Any, error: float, n_groups: int = 20) -> dict[str, Any]:
        """A patient has a chance of error of their own, and more visits if that is high."""
        chance = rng.beta(error / 2, (1 - error) / 2, n_groups)
        groups = np.repeat(np.arange(n_groups), 1 + rng.poisson(2 + 6 * chance))
        y, predicted = labels(rng, len(groups), chance[groups])
        return {"y_true": y, "y_pred": predicted, "groups": groups}

    y, predicted, groups = patients(rng, 0.13, 1000).values()
    grouped = certify_metrics(
        Recorded(), predicted[:, None], y, "accuracy", groups=groups, held_out=True
    )
    bound = 1 - grouped.bound("accuracy")
    yield "groups", grouped, bound, partial(patients, error=bound)


def fails_afresh(bound: float, y_true: Any, y_pred: Any, groups: Any = None) -> bool:
    """The control: a one-sided t-test of one batch's units, at the same level."""
    losses = np.minimum(np.abs(y_true - y_pred), 4)
    if groups is not None:
        losses = np.bincount(groups, losses) / np.bincount(groups)
    margin = stats.t.isf(FALSE_ALARM, len(losses) - 1) * losses.std(ddof=1) / np.sqrt(len(losses))
    return bool(losses.mean() - margin > bound)


def false_alarms(n_streams: int = 200) -> None:
    print(f"Share of {n_streams} streams of {N_BATCHES} batches that ever raise an alarm")
    for number, (name, certificate, bound, draw) in enumerate(worlds()):
        ours = control = 0
        for seed in range(n_streams):
            rng, monitor = np.random.default_rng([number, seed]), RiskMonitor(certificate)
            batches = [draw(rng) for _ in range(N_BATCHES)]
            ours += any(monitor.update(**batch).alarm for batch in batches)
            control += any(fails_afresh(bound, **batch) for batch in batches)
        print(f"  {name:32} ours {ours / n_streams:.3f}   afresh {control / n_streams:.3f}")


def cost() -> None:
    certificate = certificates()["one bound"]
    print(f"Seconds of CPU for a whole stream in batches of {BATCH}, and the size of the JSON")
    for n_rows in 2_500, 10_000, 100_000, 1_000_000:
        y, predicted = labels(np.random.default_rng(0), n_rows, QUIET_ERROR)
        batches = list(zip(y.reshape(-1, BATCH), predicted.reshape(-1, BATCH), strict=True))
        ours, seconds = RiskMonitor(certificate), []
        for monitor in [ours, mapie(FALSE_ALARM)] if n_rows <= 10_000 else [ours]:
            start = time.process_time()
            for batch in batches:
                monitor.update(*batch)
            seconds.append(time.process_time() - start)
        ratio = f", {seconds[0] / seconds[1]:.3f} of MAPIE's" if seconds[1:] else ""
        print(f"  {n_rows:9,} rows: {seconds[0]:.3f} s{ratio}; {len(ours.to_json()):,} bytes")


if __name__ == "__main__":
    parts = {
        "at_once": partial(delay, 0, 400),
        "after_quiet": partial(delay, 5000, 60),
        "false_alarms": false_alarms,
        "cost": cost,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
