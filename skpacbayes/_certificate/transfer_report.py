"""The two terms of a certificate that was transferred from another model."""

import math

from .._core.claims import Claim
from .._printing import rounded_up
from .fields import RISKS, RiskFields
from .report import Section

# The charges for each term's share of δ, by which its inequalities are known again.
FIRST_MODEL, DIFFERENCE = "the first model's share", "the difference's share"


def transfer_section(terms: RiskFields) -> Section | None:
    claim, rows = terms._claim, []
    if DIFFERENCE not in claim.charges:
        return None
    is_squared = RISKS[terms.risk].power == 2
    names = "the certified model's risk", "the mean difference between the two models"
    for name, reason, kind in zip(names, (FIRST_MODEL, DIFFERENCE), ("", "un"), strict=True):
        own, clean = (
            tuple(part for part in parts or () if reason in dict(part.charges))
            for parts in (claim.parts, claim.clean)
        )
        bound = Claim(own, math.inf, clean or None).evaluate(terms.delta)
        bound /= own[0].weight if is_squared else 1
        size = sum(part.n_samples for part in own)
        rows.append((name, rounded_up(bound), f"{size:,} {kind}labelled {terms._units}"))
    total = "the square of the sum of their roots" if is_squared else "their sum"
    lead = (
        f"This model was not tested against labels. Its bound has two terms, and is {total}. One "
        "is the bound of a model that was tested, and the other is on how much the two differ."
    )
    return Section("The two terms", tuple(rows), ("term", "at most", "from"), lead=(lead,))
