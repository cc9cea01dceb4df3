"""The immutable result of `certify_metrics`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar

from .._core.assumptions import Assumptions
from .._core.claims import Claim
from .._core.fixed_model import Scope
from .._metrics.bounded_loss import BoundedLoss
from .._metrics.figures import Figure, bound_metrics
from .._metrics.metric import Means, Metric
from .._metrics.names import find_metric, is_negated
from .._metrics.regression import Regression
from .._metrics.requirements import Requirements, at_least_as_required, check_level, slack
from .._printing import cap_text, label_text, rounded
from .._storage.claims import MAX_CLAIMS
from .._storage.codecs import Entry
from .._storage.labels import stored_label
from . import metrics_report
from .body import Body
from .fields import METRIC_ENTRIES, MetricFields
from .figures import Line, metric_lines
from .report import Report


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

    _FORMAT: ClassVar[str] = "skpacbayes metrics certificate"
    _ENTRIES: ClassVar[tuple[Entry, ...]] = METRIC_ENTRIES
    _CLAIMS: ClassVar[tuple[str, ...]] = ("_claims",)

    @property
    def is_vacuous(self) -> bool:
        return all(figure.says_nothing(self._claims) for figure in self._each())

    @property
    def kl(self) -> float:
        return max(claim.kl for claim in self._claims)

    @property
    def charges(self) -> Mapping[str, float]:
        most: dict[str, float] = {}
        for claim in self._claims:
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

        Parameters
        ----------
        metric : str or BoundedLoss
            One of the metrics that were certified. Under a name such as "neg_log_loss" it is
            negated, as scikit-learn's scorer is, so the ceiling becomes a floor.
        subgroup : label, default=None
            One of the labels in ``by``. None stands for all the rows.

        Returns
        -------
        float or dict
            The bound. With more than two classes and no ``pos_label``, a metric of one class
            gives a dict from each label to its bound.
        """
        return _one_or_each({each.label: each.bound for each in self._find(metric, subgroup)})

    def estimate(self, metric: str | BoundedLoss, subgroup: Any = None) -> Any:
        """Return a metric on the certified rows. It carries no guarantee.

        Parameters
        ----------
        metric : str or BoundedLoss
            One of the metrics that were certified.
        subgroup : label, default=None
            One of the labels in ``by``. None stands for all the rows.

        Returns
        -------
        float or dict
            As for `bound`. It is NaN where the rows leave the metric undefined.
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
        return [*map(_negated, found)] if is_minus else found

    def _evaluated(self, delta: float) -> dict[str, Any]:
        bounds = [claim.evaluate(delta) for claim in self._claims]
        are_met = self._tests is not None and not bounds[self._tests]
        passed = {(metric, None): level for metric, level in self._tested if are_met}
        figures = (
            at_least_as_required(
                each.evaluated(self._claims, bounds), passed.get((each.metric, each.subgroup))
            )
            for each in self._each()
        )
        return {"_figures": tuple(map(tuple, figures))}

    def _bounds(self) -> Iterable[float]:
        # A floor near 0 is a difference of numbers near 1, and is only as precise as they are.
        for figure in self._each():
            if figure.comparison:
                yield figure.bound + 2 * (abs(figure.worst(self._claims)) or 1)
            else:
                yield figure.bound - 2 if figure.is_floor else figure.bound

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        vars(self)["_figures"] = tuple(map(tuple, self._each()))  # with any fields added since

    def _check_claims(self) -> None:
        super()._check_claims()
        required = [metric for metric, _ in self._requirements]
        if len(set(required) & set(self.metrics)) < len(required):
            raise ValueError('"requirements" must name distinct metrics that have a bound')
        if (self._tests or 0) >= len(self._claims):
            raise ValueError('"threshold_tests" must be the position of a claim')
        for figure in self._each():
            try:
                figure.says_nothing(self._claims)
            except (TypeError, IndexError, ArithmeticError, ValueError) as error:
                raise ValueError(f'"claims" do not fit the formula {figure.formula!r}') from error

    def _lines(self) -> list[Line]:
        return list(metric_lines(self))

    def _report(self) -> Report:
        return metrics_report.describe(self, self._lines())

    def _headline(self) -> str:
        return metrics_report.headline(self)


def _negated(figure: Figure) -> Figure:
    return figure._replace(bound=-figure.bound, estimate=figure.estimate and -figure.estimate)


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


def _beyond_the_cap(
    means: Regression, figures: list[Figure], claims: list[Claim], requirements: Requirements
) -> tuple[str, ...]:
    """Refuse a requirement that a declared cap alone would meet, and say if it hides errors."""
    cap, levels = means.cap.value, dict(requirements)
    for each in figures:
        if each.cap and slack(each, each.worst(claims), levels.get(each.metric, math.nan)) >= 0:
            raise ValueError(
                f"With errors capped at {cap:g}, any model has {each.metric} {each.direction} "
                f"{levels[each.metric]:g}. Use a larger loss_cap, or leave it out."
            )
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
) -> MetricsCertificate:
    """Return the certificate of a fixed model's metrics, yet to be `identified`."""
    figures, claims, names = bound_metrics(means, metrics, means.fixed.delta)
    for name, level in requirements:
        check_level(next(each for each in figures if each.metric == name), claims, level)
    fixed = means.fixed
    limits: dict[str, Any] = {}
    if isinstance(means, Regression):
        limits = {"loss_cap": means.loss_cap, "target_range": means.cap.target_range}
        if means.cap.is_declared:
            remarks += _beyond_the_cap(means, figures, claims, requirements)
    labels = (*means.labels, *means.unknown)
    rows, clean = means.table.where(fixed.certified), Scope(fixed, means.table).clean
    return MetricsCertificate(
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
        _subgroup_names=_crossed_names(fixed.data.subgroups.labels if fixed.data.subgroups else ()),
        _grouped=rows.groups is not None,
        _n_certified_rows=rows.n_rows,
        _n_clean_rows=None if clean is None else clean.certified.n_rows,
    )
