"""What a bound is made of."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from .._certificate.access import claims_of, origin_of
from .._certificate.certificate import Certificate
from .._certificate.figures import readings
from .._certificate.report import ALTERED
from .._core.claims import Inequality
from .._evaluate.certify import certify
from .._printing import confidence, rounded, rounded_up
from ._base import BOUND, OBSERVED, PRICE, REFERENCE, Display, axes, literal, risk_label


@dataclass(eq=False, repr=False)
class BoundTermsDisplay(Display):
    """The steps from the empirical risk up to the bound.

    The first is the inequality with no KL divergence and no charge. Those are then added in turn,
    and the size of each step depends on that order.

    Parameters
    ----------
    certificate : Certificate
        The certificate to draw, which may have been read from a file.

    Attributes
    ----------
    steps_ : list of (str, float)
        The name of each step, and the value reached after it. The last value is the bound.
    """

    certificate: Certificate

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw what `certify` gives for a fitted estimator, or a pipeline or search around one."""
        return cls(certify(estimator)).plot(ax=ax)

    def _draw(self, ax: Any) -> Any:
        certificate = self.certificate
        if not certificate.verify():
            raise ValueError(ALTERED)
        self.steps_ = _steps(certificate)
        names, values = map(list, zip(*self.steps_, strict=True))
        ax = axes(ax, 1.9 + 0.42 * len(names))
        largest = max(filter(math.isfinite, [*values, certificate.constant_risk])) or 1.0
        infinite = math.isinf(certificate.bound)
        ends = np.minimum([*values, certificate.bound], 1.25 * largest)
        starts = np.array([0, *ends[:-2], 0])
        rows = np.arange(len(ends))
        colours = [OBSERVED, *[PRICE] * (len(names) - 1), BOUND]
        bars = ax.barh(rows, ends - starts, left=starts, height=0.65, color=colours)
        bars[-1].set_hatch("//" if infinite else "")
        notes = [
            rounded(values[0]),
            *(_rise(*pair, certificate) for pair in pairwise(values)),
            rounded_up(certificate.bound) + (" (vacuous)" if certificate.is_vacuous else ""),
        ]
        ax.bar_label(bars, notes, padding=3, bbox={"fc": ax.get_facecolor(), "lw": 0, "pad": 1})
        label = f"best constant: {rounded(certificate.constant_risk)}"
        ax.axvline(certificate.constant_risk, color=REFERENCE, ls="--", lw=1, label=label)
        ax.set_yticks(rows, [*names, "bound"])
        ax.set(
            xlim=(0, (1.7 if infinite else 1.4 if certificate.is_vacuous else 1.2) * largest),
            ylim=(len(rows) - 0.4, -1.2),
            xlabel=risk_label([certificate]),
            title=f"What the bound is made of, at {confidence(certificate.delta)} confidence",
        )
        ax.legend(loc="upper right", fontsize="small", framealpha=1, borderaxespad=0.3)
        return ax


def _steps(certificate: Certificate) -> list[tuple[str, float]]:
    claim, *clean = readings(claims_of(certificate).risk)
    reasons, units = list(certificate.charges), origin_of(certificate).units

    def bound(with_kl: bool, paid: list[str]) -> float:
        def cheaper(part: Inequality) -> Inequality:
            charges = tuple(charge for charge in part.charges if charge[0] in paid)
            return replace(part, kl=part.kl if with_kl else 0.0, charges=charges)

        return claim.each_part(cheaper).evaluate(certificate.delta)

    steps = [
        (f"empirical risk on {certificate.n_samples:,} {units}", certificate.empirical_risk),
        ("finite sample and slack", bound(False, [])),
    ]
    if certificate.kl:
        steps.append((f"KL divergence, {certificate.kl:.1f} nats", bound(True, [])))
    for count, (reason, nats) in enumerate(certificate.charges.items(), 1):
        steps.append((f"{literal(reason)}, {nats:.1f} nats", bound(True, reasons[:count])))
    return steps + [(f"copies: {each.n_samples:,} clean rows", certificate.bound) for each in clean]


def _rise(before: float, after: float, certificate: Certificate) -> str:
    """A step that meets the ceiling is cut short, and must not look cheap."""
    if math.isinf(after):
        return "inf"
    if after >= claims_of(certificate).risk.ceiling:
        return "clipped"
    return ("+" if after >= before else "") + rounded(after - before)
