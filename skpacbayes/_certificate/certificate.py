"""The immutable result of a fit."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

from .._core.caps import CappedError
from .._core.claims import Claim
from .._core.fixed_model import Scope
from .._core.guessing import constant_risk
from .._core.means import ErrorCounts, tail_name, with_clean_classes
from .._metrics.classification import Classification
from .._metrics.regression import Regression
from .._rows.table import Table
from .._storage.claims import check_effort
from . import risk_report
from .body import Body
from .fields import RISK_ENTRIES, RiskFields
from .figures import risk_lines


@dataclass(frozen=True, kw_only=True, repr=False)
class Certificate(RiskFields, Body):
    """A bound on a model's risk, with everything that it rests on.

    If ``assumptions`` hold, then with probability at least 1 − ``delta`` over the sample, the risk
    of what ``predict`` returns is at most ``bound``. Fields without "gibbs" describe that bound.
    Certificates come from estimators, `certify`, `holdout_certificate` and `from_json`; the
    constructor is not public.

    Attributes
    ----------
    bound : float
        The certified risk.
    gibbs_bound : float
        A bound on the mean risk of a model drawn from ``posterior_``. It holds at level ``delta``
        by itself, and not jointly with ``bound``.
    estimated_risk : float or None
        The risk as estimated by cross-validation, where the fit gives such an estimate.
    empirical_risk : float
        The risk of ``predict`` on the certified rows. It flatters a model that was fitted on
        them, or chosen with them.
    empirical_gibbs_risk : float
        The mean risk of a draw on the certified rows; an upper bound for three classes or more.
    constant_risk : float
        The risk of the best constant prediction on the certified rows, for comparison.
    kl, gibbs_kl : float
        The KL divergence behind each bound, in nats. For a point mass it is log(1/prior mass).
    charges : mapping of str to float
        Each other choice that ``bound`` pays for, in nats.
    delta : float
        The probability that the certificate is false.
    n_samples : int
        The number of certified rows, or of groups if there are any. The prior fold does not count.
    risk : str
        "error rate", "mean absolute error", "mean capped absolute error", "mean squared error" or
        "mean capped squared error".
    loss_cap : float or None
        The cap of a capped error, in the target's units. The risk is the mean of
        min(absolute error, ``loss_cap``), or of its square.
    target_range : (float, float) or None
        The declared range of the target.
    method : str
        The inequality, and how it reaches the model.
    model : str
        The name of the model's class.
    assumptions : tuple of str
        What must be true for the bound to hold.
    is_vacuous : bool
        Whether ``bound`` says nothing: it is, or prints as, the largest value that the risk
        can take.
    """

    _FORMAT, _ENTRIES = "skpacbayes certificate", RISK_ENTRIES
    _CLAIMS = "_claim", "_gibbs_claim", "_class_claims"
    _lines, _report, _headline = risk_lines, risk_report.describe, risk_report.headline

    @property
    def class_bounds(self) -> Mapping[Any, float] | None:
        """For each label, a bound on the error rate among rows of that class.

        One minus it is a certified recall. All of them hold together at level ``delta``, apart
        from ``bound``. A class with no certified row gets 1. It is None for a regressor.
        """
        if self.risk != "error rate":
            return None
        return MappingProxyType(dict(zip(self._labels, self._class_bounds, strict=True)))

    def _evaluated(self, delta: float) -> dict[str, Any]:
        bound, is_point_mass = self._claim.evaluate(delta), self._gibbs_claim is self._claim
        return {
            "bound": bound,
            "gibbs_bound": bound if is_point_mass else self._gibbs_claim.evaluate(delta),
            "_class_bounds": tuple(claim.evaluate(delta) for claim in self._class_claims),
        }

    def _bounds(self) -> Iterable[float]:
        return self.bound, self.gibbs_bound, *self._class_bounds

    def _check_claims(self) -> None:
        check_effort([self._claim, self._gibbs_claim, *self._class_claims])


def issue(claim: Claim, gibbs_claim: Claim, delta: float, **fields: Any) -> Certificate:
    """Return the certificate of two claims at level ``delta``, yet to be `identified`."""
    fields |= {"bound": math.nan, "gibbs_bound": math.nan}
    certificate = Certificate(delta=delta, _claim=claim, _gibbs_claim=gibbs_claim, **fields)
    return replace(certificate, **certificate._evaluated(delta))


def or_clean(certificate: Certificate, clean: Certificate) -> Certificate:
    """Return the certificate that also holds if repeats are copies, given that of clean rows."""
    joined = replace(
        certificate,
        _claim=certificate._claim.or_clean(clean._claim),
        _gibbs_claim=certificate._gibbs_claim.or_clean(clean._gibbs_claim),
        _class_claims=tuple(map(Claim.or_clean, certificate._class_claims, clean._class_claims)),
    )
    return replace(joined, **joined._evaluated(joined.delta))


def risk_fields(loss: CappedError | None) -> dict[str, Any]:
    """Return the fields that say which risk a certificate is about. None is the error rate."""
    if loss is None:
        return {"risk": "error rate"}
    cap = None if loss.target_range else loss.cap
    return {"risk": loss.name, "loss_cap": cap, "target_range": loss.target_range}


def risk_certificate(
    means: Classification | Regression, source: str, power: int = 1
) -> Certificate:
    """Return the certificate of a point mass's error rate, or of its error to a ``power``."""
    fixed, fields = means.fixed, {}
    scope = Scope(fixed, means.table)
    if isinstance(means, Regression):
        loss, mean = means.cap.loss(power), means.error(power)
        claim, risk = mean.bound(scope), mean.estimate(scope.certified)
        guess = means.guess(power, scope.certified)
    else:
        charges = {**fixed.charges, **means.label_charges}

        def count(rows: Table) -> ErrorCounts:
            rows, size = rows.with_column(means.sure), len(means.labels)
            return ErrorCounts.of(rows, lambda chunk: chunk.X[:, 0] != chunk.y, size)

        errors = count(scope.certified)
        claims, loss, risk = errors.claims(fixed.kl, charges), None, errors.risk
        if scope.clean is not None:
            clean = count(scope.clean.certified).claims(fixed.kl, charges)
            claims = with_clean_classes(claims, clean)
        claim, by_class = claims
        fields["_labels"] = (*means.labels, *means.unknown)
        fields["_class_claims"] = by_class + means.unknown_claims(scope)
        guess = constant_risk(scope.certified_of(fixed.data.table))
    return issue(
        claim,
        claim,
        fixed.delta,
        **fields,
        **risk_fields(loss),
        **fixed.origin,
        method=f"{tail_name(claim)} {source}",
        empirical_risk=risk,
        empirical_gibbs_risk=risk,
        constant_risk=guess,
        _grouped=fixed.data.groups is not None,
        _n_certified_rows=scope.certified.n_rows,
    )
