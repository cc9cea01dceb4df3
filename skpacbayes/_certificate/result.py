"""The immutable result of a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

from ..bounds._checks import check_number
from .claims import Claim

Risk: TypeAlias = Literal["error rate", "mean absolute error", "mean capped absolute error"]

IID = "The rows are independent draws from the distribution that the model will meet."
KNOWN_LABELS = "The set of labels was known in advance."


def range_assumption(target_range: tuple[float, float] | None) -> tuple[str, ...]:
    if target_range is None:
        return ()
    low, high = target_range
    return (
        f"Every target lies in [{low:.12g}, {high:.12g}], a range that was not read off the data.",
    )


@dataclass(frozen=True, kw_only=True)
class Certificate:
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
    empirical_risk : float
        The risk of ``predict`` on the certified rows.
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
        The number of certified rows. Rows of the prior fold do not count.
    risk : str
        "error rate", "mean absolute error" or "mean capped absolute error".
    loss_cap : float or None
        The cap of a capped error: the risk is the mean of min(absolute error, ``loss_cap``).
    target_range : (float, float) or None
        The declared range of the target.
    method : str
        The inequality, and how it reaches the model.
    model : str
        The name of the model's class.
    assumptions : tuple of str
        What must be true for the bound to hold.
    is_vacuous : bool
        Whether ``bound`` is the largest value that the risk can take, and so says nothing.
    """

    bound: float
    gibbs_bound: float
    empirical_risk: float
    empirical_gibbs_risk: float
    constant_risk: float
    delta: float
    risk: Risk
    loss_cap: float | None = None
    target_range: tuple[float, float] | None = None
    method: str
    model: str = ""
    assumptions: tuple[str, ...] = ()
    _claim: Claim = field(repr=False)
    _gibbs_claim: Claim = field(repr=False)
    _labels: tuple[Any, ...] = field(default=(), repr=False)
    _class_claims: tuple[Claim, ...] = field(default=(), repr=False)

    @property
    def kl(self) -> float:
        return self._claim.kl

    @property
    def gibbs_kl(self) -> float:
        return self._gibbs_claim.kl

    @property
    def charges(self) -> Mapping[str, float]:
        return MappingProxyType(self._claim.charges)

    @property
    def n_samples(self) -> int:
        return self._claim.n_samples

    @property
    def is_vacuous(self) -> bool:
        return self.bound >= self._claim.ceiling

    @property
    def class_bounds(self) -> Mapping[Any, float] | None:
        """For each label, a bound on the error rate among rows of that class.

        One minus it is a certified recall. All of them hold together at level ``delta``, apart
        from ``bound``. A class with no certified row gets 1. It is None for a regressor.
        """
        if self.risk != "error rate":
            return None
        bounds = (claim.evaluate(self.delta) for claim in self._class_claims)
        return MappingProxyType(dict(zip(self._labels, bounds, strict=True)))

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
        """
        delta = check_number("delta", delta, 0, 1)
        return replace(
            self,
            delta=delta,
            bound=self._claim.evaluate(delta),
            gibbs_bound=self._gibbs_claim.evaluate(delta),
        )


def issue(claim: Claim, gibbs_claim: Claim, delta: float, **fields: Any) -> Certificate:
    """Return the certificate of two claims at level ``delta``."""
    return Certificate(
        bound=claim.evaluate(delta),
        gibbs_bound=gibbs_claim.evaluate(delta),
        delta=delta,
        _claim=claim,
        _gibbs_claim=gibbs_claim,
        **fields,
    )


def charged(certificate: Certificate, reason: str, nats: float) -> Certificate:
    """Return the certificate with a further choice paid for in every one of its bounds."""
    return replace(
        certificate,
        _claim=certificate._claim.charged(reason, nats),
        _gibbs_claim=certificate._gibbs_claim.charged(reason, nats),
        _class_claims=tuple(claim.charged(reason, nats) for claim in certificate._class_claims),
    ).with_delta(certificate.delta)
