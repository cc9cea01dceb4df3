"""All that the other folders may know of a certificate, beyond its public attributes."""

from dataclasses import replace
from typing import Any, NamedTuple

from .._core.caps import CappedError
from .._core.claims import Claim
from .._metrics.requirements import Requirements
from .body import AnyBody, Body, amended, identified
from .certificate import Certificate
from .fields import RISKS
from .figures import Band, Line, bands, forecast_words
from .metrics import MetricsCertificate


class Origin(NamedTuple):
    """Where a certificate comes from. None stands for what is not known."""

    grouped: bool
    units: str  # "rows" or "groups"
    labels: tuple[Any, ...]  # a classifier's classes, and then any other label in y
    seed: int | None
    n_rows: int | None
    n_fitted_rows: int | None
    n_certified_rows: int | None
    data_fingerprint: str | None
    digest: str


class RiskClaims(NamedTuple):
    risk: Claim
    gibbs: Claim
    classes: tuple[Claim, ...]


def origin_of(certificate: Body) -> Origin:
    return Origin(*(getattr(certificate, f"_{name}") for name in Origin._fields))


def with_origin(certificate: AnyBody, **changes: Any) -> AnyBody:
    """Return the certificate `amended`, in fields that are named as in `Origin`."""
    return amended(certificate, **{f"_{name}": value for name, value in changes.items()})


def about_no_model(certificate: AnyBody, name: str) -> AnyBody:
    """Return the certificate `identified`, where nothing is known of the model but its name."""
    return amended(identified(certificate, None), model=name, _estimator="", _steps=())


def lines_of(certificate: Body) -> list[Line]:
    """Return every bound, in the order in which it is stored."""
    return certificate._lines()


def reliability_of(certificate: MetricsCertificate) -> tuple[list[Band], str]:
    """Return the bands of its reliability plot, and what their probabilities are of."""
    return bands(certificate), forecast_words(certificate)


def headline_of(certificate: Body) -> str:
    return certificate._headline()


def claims_of(certificate: Certificate) -> RiskClaims:
    return RiskClaims(certificate._claim, certificate._gibbs_claim, certificate._class_claims)


def with_claim(certificate: Certificate, claim: Claim) -> Certificate:
    """Return the certificate of one model, with no posterior, that has this claim on its risk."""
    return replace(certificate, _claim=claim, _gibbs_claim=claim).with_delta(certificate.delta)


def loss_of(certificate: Certificate) -> CappedError | None:
    """Return the error whose mean is a regressor's risk. None stands for the error rate."""
    kind = RISKS[certificate.risk]
    cap = certificate.loss_cap if kind.is_capped else None
    return CappedError.declared(kind.power, cap, None) if kind.power else None


def tests_of(certificate: MetricsCertificate) -> tuple[Requirements, Claim] | None:
    """Return the requirements that chose a threshold, and the claim that it misses none."""
    position = certificate._tests
    return None if position is None else (certificate._tested, certificate._claims[position])


def with_tests(
    certificate: MetricsCertificate, requirements: Requirements, claim: Claim, remark: str
) -> MetricsCertificate:
    """Add what `tests_of` returns, to a certificate whose bounds have left room for it."""
    return replace(
        certificate,
        _remarks=(*certificate._remarks, remark),
        _claims=(*certificate._claims, claim),
        _claim_names=(*certificate._claim_names, "a missed requirement"),
        _tests=len(certificate._claims),
        _tested=requirements,
    ).with_delta(certificate.delta)
