"""The immutable result of `certify_metrics`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

from .._core.assumptions import Assumptions
from .._core.fixed_model import Scope
from .._metrics.bounded_loss import BoundedLoss
from .._metrics.classification import Classification
from .._metrics.figures import (
    MAX_BOUNDS,
    Figure,
    Ledger,
    bound_metrics,
    check_figures_effort,
    other_ends,
    reliability,
)
from .._metrics.metric import Means, Metric
from .._metrics.names import find_metric, is_negated
from .._metrics.regression import Regression
from .._metrics.requirements import (
    LocalRequirements,
    Requirements,
    at_least_as_required,
    check_level,
    slack,
)
from .._metrics.table import CALIBRATION
from .._printing import cap_text, label_text, rounded
from .._storage.claims import MAX_CLAIMS
from .._storage.labels import stored_label
from . import metrics_report
from .body import Body
from .fields import MAX_CONFUSED, METRIC_ENTRIES, MetricFields
from .figures import metric_lines

_ASIDES = "_other_ends", "_bands"


@dataclass(frozen=True, kw_only=True, repr=False)
class MetricsCertificate(MetricFields, Body):
    """Bounds on several metrics and subgroups, which all hold together.

    If ``assumptions`` hold, then with probability at least 1 − ``delta`` over the sample, every
    bound is true. These come from `certify_metrics` and `from_json`; the constructor is not public.

    Attributes
    ----------
    metrics : tuple of str
        The names of the metrics.
    subgroups : tuple
        The labels in ``by``. One that is not a number, text, bytes or a date is kept as its text.
    meets_requirements : bool or None
        Whether the bounds show every requirement, in each class and subgroup that they cover.
        Those that chose a threshold count for all the rows together, if their metrics were asked
        for. None if nothing was required. `summary` has a verdict on each.
    fails_requirements : bool or None
        Whether some requirement is shown to fail, by a bound from the other side. That is a
        statement of its own, which is false with probability at most ``delta``.
    delta : float
        The probability that any of the bounds is false.
    n_samples : int
        The number of certified rows, or of groups if there are any.
    loss_cap : float or None
        For a regressor: the cap on each absolute error, in the target's units. The metrics are
        those of the capped errors.
    target_range : (float, float) or None
        The declared range of the target, where it leaves no error to cap.
    kl : float
        The KL divergence behind the bounds, in nats. For a point mass it is log(1/prior mass).
    charges : mapping of str to float
        Each other choice that is paid for, with the most nats that any one bound pays for it.
    is_vacuous : bool
        Whether every bound says nothing, so that any model does as well.
    model : str
        The name of the model's class.
    assumptions : tuple of str
        What must be true for the bounds to hold.
    """

    _FORMAT, _ENTRIES, _CLAIMS = "skpacbayes metrics certificate", METRIC_ENTRIES, ("_claims",)
    _lines, _report, _headline = metric_lines, metrics_report.describe, metrics_report.headline

    @property
    def is_vacuous(self) -> bool:
        return all(figure.says_nothing(self._claims) for figure in self._each())

    @property
    def kl(self) -> float:
        return max(claim.kl for claim in self._claims)

    @property
    def charges(self) -> Mapping[str, float]:
        most: dict[str, float] = {}
        aside = {i for name in _ASIDES for each in self._each(name) for i in each.claims}
        for claim in (claim for i, claim in enumerate(self._claims) if i not in aside):
            most |= {reason: max(n, most.get(reason, n)) for reason, n in claim.charges.items()}
        return MappingProxyType(most)

    @property
    def metrics(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(figure.metric for figure in self._each()))

    @property
    def subgroups(self) -> tuple[Any, ...]:
        labels = (label for each in self._each() for label in (each.subgroup, *each.between))
        return tuple(dict.fromkeys(label for label in labels if label is not None))

    def bound(self, metric: str | BoundedLoss, subgroup: Any = None) -> Any:
        """Return a metric's pessimistic end: a floor for a score, or a ceiling for a loss.

        With more than two classes and no ``pos_label``, a metric of one class gives a dict from
        each label to its bound.

        Parameters
        ----------
        metric : str or BoundedLoss
            One of the metrics that were certified. Under a name such as "neg_log_loss" it is
            negated, as scikit-learn's scorer is, so the ceiling becomes a floor.
        subgroup : label, default=None
            One of the labels in ``by``. None stands for all the rows.
        """
        return _one_or_each({each.label: each.bound for each in self._find(metric, subgroup)})

    def estimate(self, metric: str | BoundedLoss, subgroup: Any = None) -> Any:
        """Return a metric on the certified rows, as `bound` does its bound, with no guarantee.

        It is NaN where the rows leave the metric undefined.
        """
        figures = self._find(metric, subgroup)
        return _one_or_each(
            {each.label: math.nan if each.estimate is None else each.estimate for each in figures}
        )

    def _find(self, metric: str | BoundedLoss, subgroup: Any) -> list[Figure]:
        name = metric.name if isinstance(metric, BoundedLoss) else metric
        if isinstance(name, str) and name not in self.metrics and (known := find_metric(name)):
            name = known.name
        is_minus = name != metric and is_negated(metric)
        if name not in self.metrics:
            raise ValueError(
                f"{name!r} was not certified. This certificate has {', '.join(self.metrics)}."
            )
        label = None if subgroup is None else stored_label(subgroup)
        found = [each for each in self._each() if each.metric == name and each.subgroup == label]
        if not found and label in self.subgroups:
            raise ValueError(f"{name!r} compares the subgroups, so it has no bound within one.")
        if not found:
            text = f"It has {list(self.subgroups)}" if self.subgroups else "It was made without by"
            raise ValueError(f"This certificate has no subgroup {subgroup!r}. {text}.")
        if is_minus:
            return [f._replace(bound=-f.bound, estimate=f.estimate and -f.estimate) for f in found]
        return found

    def _evaluated(self, delta: float) -> dict[str, Any]:
        bounds = [claim.evaluate(delta) for claim in self._claims]
        are_met = self._tests is not None and not bounds[self._tests]
        passed = {(metric, None): level for metric, level in self._tested if are_met}
        found = (each.evaluated(self._claims, bounds, delta) for each in self._each())
        figures = (at_least_as_required(f, passed.get((f.metric, f.subgroup))) for f in found)
        return {"_figures": tuple(map(tuple, figures))} | {
            name: tuple(tuple(f.evaluated(self._claims, bounds, delta)) for f in self._each(name))
            for name in _ASIDES
        }

    def _bounds(self) -> Iterable[float]:
        # A floor near 0 is a difference of numbers near 1, and is only as precise as they are.
        for figure in self._every_figure():
            if figure.comparison:
                yield figure.bound + 2 * (abs(figure.worst(self._claims)) or 1)
            else:
                yield figure.bound - 2 if figure.is_floor else figure.bound

    def _every_figure(self) -> list[Figure]:
        return [figure for name in ("_figures", *_ASIDES) for figure in self._each(name)]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        vars(self)["_figures"] = tuple(map(tuple, self._each()))  # with any fields added since

    def _check_claims(self) -> None:
        required = [metric for metric, _ in self._requirements]
        if len(set(required) & set(self.metrics)) < len(required):
            raise ValueError('"requirements" must name distinct metrics that have a bound')
        if (self._tests or 0) >= len(self._claims):
            raise ValueError('"threshold_tests" must be the position of a claim')
        if not {each[:2] for each in self._local} <= {(f.metric, f.subgroup) for f in self._each()}:
            raise ValueError('"local_requirements" must name bounds')
        for figure in self._every_figure():
            try:
                figure.says_nothing(self._claims)
            except (TypeError, IndexError, ArithmeticError, ValueError) as error:
                raise ValueError(f'"claims" do not fit the formula {figure.formula!r}') from error
        check_figures_effort(self._every_figure(), self._claims)


def _one_or_each(values: dict[Any, float]) -> Any:
    return values if len(values) > 1 else next(iter(values.values()))


def _crossed_names(labels: Sequence[Any]) -> tuple[tuple[str, str], ...]:
    """Name each tuple by its items, as in "F / over 60", unless two would then read alike."""
    names = {
        stored_label(label): " / ".join(map(label_text, label))
        for label in labels
        if isinstance(label, tuple)
    }
    shown = {names.get(label, label) for label in map(stored_label, labels)}
    return tuple(sorted(names.items())) if len(shown) == len(labels) else ()


def _check_requirements(found: MetricsCertificate, means: Means) -> None:
    """Refuse one that is about no bound, that no model could meet, or that a cap alone would."""
    known = {(each.metric, each.subgroup) for each in found._each()}
    for name, label, _ in found._local:
        if (name, label) not in known:
            found.bound(name, label)  # which says why there is none
    is_declared = isinstance(means, Regression) and means.cap.is_declared
    for level, each in ((one.level, f) for one in found._verdicts() for f in one.figures):
        check_level(each, found._claims, level)
        if is_declared and each.cap and slack(each, each.worst(found._claims), level) >= 0:
            raise ValueError(
                f"With errors capped at {each.cap:g}, any model has {each.metric} "
                f"{each.direction} {level:g}. Use a larger loss_cap, or leave it out."
            )


def _with_asides(
    found: MetricsCertificate, means: Means, metrics: Sequence[Metric]
) -> MetricsCertificate:
    """Add the confusion counts, and the statements that take nothing from the other bounds."""
    levels, rows = found._levels(), Scope(means.fixed, means.table).shown
    required, bands = [each for each in found._each() if each[:3] in levels], []
    ledger = Ledger(found._claims, found._claim_names)
    if isinstance(means, Classification):
        bands = reliability(means, CALIBRATION, ledger) if CALIBRATION in metrics else []
        is_shown = bands or any((each.base or each).of_labels for each in metrics)
        if is_shown and means.fixed.responses.has("predictions") and rows.n_rows:
            is_small = len(means.labels) <= MAX_CONFUSED
            found = replace(found, _confusion=means.confusion(rows) if is_small else ())
    ends = other_ends(means, metrics, required, ledger)
    with suppress(ValueError):  # a certificate that is nearly full does without them
        check_figures_effort(found._each(), ledger.claims)
        if len(found._claims) < len(ledger.claims) <= MAX_BOUNDS:
            found = replace(
                found,
                _other_ends=tuple(ends),
                _bands=tuple(bands),
                _claims=tuple(ledger.claims),
                _claim_names=tuple(ledger.names),
            )
    return replace(found, **found._evaluated(found.delta)) if ends or bands else found


def _beyond_the_cap(means: Regression, figures: list[Figure]) -> tuple[str, ...]:
    """Say if a declared cap hides errors."""
    cap = means.cap.value
    if (largest := means.largest_error) <= cap or not any(each.cap == cap for each in figures):
        return ()
    return (
        f"Some errors exceed the cap of {cap_text(cap)}: the largest seen is {rounded(largest)}. "
        "So the errors in full are worse than these capped ones.",
    )


def metrics_certificate(
    means: Means,
    metrics: Sequence[Metric],
    assumptions: Assumptions,
    remarks: tuple[str, ...],
    requirements: Requirements = (),
    local: LocalRequirements = (),
) -> MetricsCertificate:
    """Return the certificate of a fixed model's metrics, yet to be `identified`."""
    fixed = means.fixed
    figures, claims, names = bound_metrics(means, metrics, fixed.delta)
    limits: dict[str, Any] = {}
    if isinstance(means, Regression):
        limits = {"loss_cap": means.loss_cap, "target_range": means.cap.target_range}
        if means.cap.is_declared:
            remarks += _beyond_the_cap(means, figures)
    labels = (*means.labels, *means.unknown)
    rows, clean = means.table.where(fixed.certified), Scope(fixed, means.table).clean
    found = MetricsCertificate(
        **fixed.origin,
        **limits,
        delta=fixed.delta,
        n_samples=rows.n_units,
        assumptions=tuple((means.assumptions | assumptions).values()),
        _remarks=remarks,
        _figures=tuple(map(tuple, figures)),
        _claims=tuple(claims),
        _claim_names=tuple(names),
        _labels=tuple(map(stored_label, labels)) if len(labels) <= MAX_CLAIMS else (),
        _requirements=requirements,
        _local=local,
        _subgroup_names=_crossed_names(fixed.data.subgroups.labels if fixed.data.subgroups else ()),
        _grouped=rows.groups is not None,
        _n_certified_rows=rows.n_rows,
        _n_clean_rows=None if clean is None else clean.certified.n_rows,
    )
    _check_requirements(found, means)
    return _with_asides(found, means, metrics)
