"""The immutable result of a fit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar

from .._checks import check_number
from .._core.claims import Claim
from . import report
from .printing import Printable
from .sealing import BAD_TERMS
from .sealing import amended as amended
from .sealing import sealed as sealed
from .terms import Terms
from .terms_json import read_terms, write_terms
from .views import Report

IID = "The rows are independent draws from the distribution that the model will meet."
KNOWN_LABELS = "Every label that can occur is among the given rows."


def range_assumption(target_range: tuple[float, float] | None) -> tuple[str, ...]:
    if target_range is None:
        return ()
    low, high = target_range
    return (
        f"Every target lies in [{low:.12g}, {high:.12g}], a range that was not read off the data.",
    )


@dataclass(frozen=True, kw_only=True, repr=False)
class Certificate(Terms, Printable):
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

    _FORMAT: ClassVar[str] = "skpacbayes certificate"

    @property
    def class_bounds(self) -> Mapping[Any, float] | None:
        """For each label, a bound on the error rate among rows of that class.

        One minus it is a certified recall. All of them hold together at level ``delta``, apart
        from ``bound``. A class with no certified row gets 1. It is None for a regressor.
        """
        if self.risk != "error rate":
            return None
        return MappingProxyType(dict(zip(self._labels, self._class_bounds, strict=True)))

    def with_delta(self, delta: float) -> "Certificate":
        """Return the certificate of the same model at another level, without a refit.

        Parameters
        ----------
        delta : float
            The new probability of a false certificate, in (0, 1). Choose it for its own sake:
            a level picked to reach a wanted bound is not a fixed level.

        Returns
        -------
        Certificate
            A new certificate. A refit at that level could be slightly tighter.

        Raises
        ------
        ValueError
            If a stored certificate lacks a term that its inequality needs.
        """
        delta = check_number("delta", delta, 0, 1)
        try:
            bounds = _bounds(self._claim, self._gibbs_claim, self._class_claims, delta)
        except BAD_TERMS as error:
            raise ValueError(
                "This certificate's bounds cannot be computed again, because a term is missing or "
                f"damaged ({error}). Use an unedited copy, or refit with this delta."
            ) from error
        return amended(self, delta=delta, **bounds)

    def _write(self) -> dict[str, Any]:
        return write_terms(self)

    @classmethod
    def _read(cls, document: dict[str, Any], version: int) -> dict[str, Any]:
        return read_terms(document, version)

    def _recomputed(self) -> Iterator[tuple[float, float]]:
        again = _bounds(self._claim, self._gibbs_claim, self._class_claims, self.delta)
        yield self.bound, again["bound"]
        yield self.gibbs_bound, again["gibbs_bound"]
        yield from zip(self._class_bounds, again["_class_bounds"], strict=True)

    def _report(self) -> Report:
        return report.describe(self)

    def _headline(self) -> str:
        return report.headline(self)


def issue(claim: Claim, gibbs_claim: Claim, delta: float, **fields: Any) -> Certificate:
    """Return the certificate of two claims at level ``delta``, yet to be `identified`."""
    bounds = _bounds(claim, gibbs_claim, fields.get("_class_claims", ()), delta)
    return Certificate(delta=delta, _claim=claim, _gibbs_claim=gibbs_claim, **bounds, **fields)


def charged(certificate: Certificate, reason: str, nats: float) -> Certificate:
    """Return the certificate with a further choice paid for in every one of its bounds."""
    return amended(
        certificate,
        _claim=certificate._claim.charged(reason, nats),
        _gibbs_claim=certificate._gibbs_claim.charged(reason, nats),
        _class_claims=tuple(claim.charged(reason, nats) for claim in certificate._class_claims),
    ).with_delta(certificate.delta)


def _bounds(
    claim: Claim, gibbs_claim: Claim, class_claims: tuple[Claim, ...], delta: float
) -> dict[str, Any]:
    return {
        "bound": claim.evaluate(delta),
        "gibbs_bound": gibbs_claim.evaluate(delta),
        "_class_bounds": tuple(each.evaluate(delta) for each in class_claims),
    }
