"""Set `RiskMonitor` beside MAPIE's `RiskMonitoring`, and count its false alarms.

python -m benchmarks.monitor [at_once] [after_quiet] [false_alarms] [cost]

It needs MAPIE 1.6 or later. With no argument, all four parts run.
"""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from skpacbayes import RiskMonitor, certify_metrics, holdout_certificate

BOUND, QUIET_ERROR, LATER_ERROR, BATCH, FALSE_ALARM = 0.16, 0.15, 0.25, 50, 0.05
HORIZON = 12_000  # rows after the change. A longer delay counts as this
# The batches of a stream with no change. The last ones are large, to make it long at little cost.
SIZES = (BATCH,) * 80 + (50 * BATCH,) * 20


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


def rows_to_alarm(alarms: Callable[..., Any], n_quiet: int, n_streams: int) -> list[int]:
    """Return each stream's delay. An alarm before the change is false, and earns nothing."""
    delays, chances = [], np.repeat([QUIET_ERROR, LATER_ERROR], [n_quiet, HORIZON])
    for seed in range(n_streams):
        stream = labels(np.random.default_rng(seed), len(chances), chances)
        ends = (BATCH * n - n_quiet for n, on in enumerate(alarms(*stream), 1) if on)
        rows = next(ends, HORIZON)
        delays.append(rows if rows > 0 else HORIZON)
    return delays


def delay(n_quiet: int, n_streams: int) -> None:
    # MAPIE spends a quarter of test_level on this side of this test, so 0.2 matches our 0.05.
    methods: dict[str, Callable[..., Any]] = {
        f"MAPIE, test_level={level}": partial(mapie_alarms, level, n_quiet) for level in (0.05, 0.2)
    } | {f"ours, {name}": partial(our_alarms, each) for name, each in certificates().items()}
    delays = {name: rows_to_alarm(each, n_quiet, n_streams) for name, each in methods.items()}
    print(
        f"Rows from the change to the alarm, after {n_quiet:,} quiet rows, in {n_streams} streams"
    )
    default, matched, *_ = (np.median(each) for each in delays.values())
    for name, each in delays.items():
        low, median, high = np.percentile(each, [25, 50, 75])
        ratios = f"ratios {median / default:.2f} and {median / matched:.2f}"
        print(f"  {name:24} median {median:4.0f}, quartiles {low:4.0f} {high:4.0f}, {ratios}")


def worlds() -> Iterator[tuple[str, Any, float, Callable[[Any, int], dict[str, Any]]]]:
    """Yield certificates, each with its bound and with batches whose risk is exactly that."""
    rng, held = np.random.default_rng(0), certificates()["one bound"]

    def rows(rng: Any, size: int, order: bool = False) -> dict[str, Any]:
        y, predicted = labels(rng, size, BOUND)
        index = np.argsort(y == predicted) if order else slice(None)
        return {"y_true": y[index], "y_pred": predicted[index]}

    yield "classifier", held, BOUND, rows
    yield "classifier, errors first", held, BOUND, partial(rows, order=True)

    errors = rng.exponential(size=(1000, 1))
    capped = holdout_certificate(RecordedNumbers(), errors, np.zeros(1000), loss_cap=4)
    scale = brentq(lambda scale: scale * -np.expm1(-4 / scale) - capped.bound, 0.1, 10)

    def numbers(rng: Any, size: int) -> dict[str, Any]:
        return {"y_true": np.zeros(size), "y_pred": -np.sort(-rng.exponential(scale, size))}

    yield "regressor, largest errors first", capped, capped.bound, numbers

    def patients(rng: Any, n_groups: int, error: float) -> dict[str, Any]:
        """A patient has a chance of error of their own, and more visits if that is high."""
        chance = rng.beta(error / 2, (1 - error) / 2, n_groups)
        groups = np.repeat(np.arange(n_groups), 1 + rng.poisson(2 + 6 * chance))
        y, predicted = labels(rng, len(groups), chance[groups])
        return {"y_true": y, "y_pred": predicted, "groups": groups}

    y, predicted, groups = patients(rng, 1000, 0.13).values()
    grouped = certify_metrics(
        Recorded(), predicted[:, None], y, "accuracy", groups=groups, held_out=True
    )
    bound = 1 - grouped.bound("accuracy")
    yield "groups", grouped, bound, partial(patients, error=bound)

    def weighted(rng: Any, size: int, error: float) -> dict[str, Any]:
        """A fifth of the rows weigh 4, and err half as often as the rest, which weigh 1."""
        is_heavy = rng.random(size) < 0.2
        y, predicted = labels(rng, size, np.where(is_heavy, 2, 4) / 3 * error)
        return {"y_true": y, "y_pred": predicted, "sample_weight": np.where(is_heavy, 4, 1)}

    y, predicted, weights = weighted(rng, 2000, 0.13).values()
    options = {"sample_weight": weights, "max_weight": 4, "held_out": True}
    certificate = certify_metrics(Recorded(), predicted[:, None], y, "accuracy", **options)
    bound = 1 - certificate.bound("accuracy")
    yield "weights", certificate, bound, partial(weighted, error=bound)


def fails_afresh(
    bound: float, y_true: Any, y_pred: Any, groups: Any = None, sample_weight: Any = 1
) -> bool:
    """The control: a one-sided t-test of one batch's units, at the same level."""
    excess = sample_weight * (np.minimum(np.abs(y_true - y_pred), 4) - bound)
    if groups is not None:
        excess = np.bincount(groups, excess) / np.bincount(groups)
    margin = stdtrit(len(excess) - 1, 1 - FALSE_ALARM) * excess.std(ddof=1) / np.sqrt(len(excess))
    return bool(excess.mean() > margin)


def alarm_rates(world: Any, sizes: Sequence[int], n_streams: int) -> tuple[float, float]:
    """Return the shares of streams in which we, and the control, ever raise an alarm."""
    name, certificate, bound, draw = world
    ours = control = 0
    for seed in range(n_streams):
        rng = np.random.default_rng([seed, *name.encode()])
        monitor = RiskMonitor(certificate, false_alarm=FALSE_ALARM)
        batches = [draw(rng, size) for size in sizes]
        ours += any(monitor.update(**batch).alarm for batch in batches)
        control += any(fails_afresh(bound, **batch) for batch in batches)
    return ours / n_streams, control / n_streams


def false_alarms(n_streams: int = 200) -> None:
    print(f"Share of {n_streams} streams of {sum(SIZES):,} units that ever raise an alarm")
    for world in worlds():
        ours, control = alarm_rates(world, SIZES, n_streams)
        print(f"  {world[0]:32} ours {ours:.3f}   afresh {control:.3f}")


def cost() -> None:
    certificate = certificates()["one bound"]
    print(f"Seconds of CPU for a whole stream in batches of {BATCH}, and the size of the JSON")
    for n_rows in 1_250, 2_500, 25_000, 250_000:
        y, predicted = labels(np.random.default_rng(0), n_rows, QUIET_ERROR)
        batches = list(zip(y.reshape(-1, BATCH), predicted.reshape(-1, BATCH), strict=True))
        ours, seconds = RiskMonitor(certificate), []
        for monitor in [ours, mapie(FALSE_ALARM)] if n_rows <= 2_500 else [ours]:
            start = time.process_time()
            for batch in batches:
                monitor.update(*batch)
            seconds.append(time.process_time() - start)
        theirs = f", and MAPIE {seconds[1]:.3f} s" if seconds[1:] else ""
        print(f"  {n_rows:9,} rows: {seconds[0]:.3f} s{theirs}; {len(ours.to_json()):,} bytes")


if __name__ == "__main__":
    parts = {
        "at_once": partial(delay, 0, 400),
        "after_quiet": partial(delay, 5000, 60),
        "false_alarms": false_alarms,
        "cost": cost,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
