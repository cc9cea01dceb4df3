"""The two terms of a certificate that was transferred from another model."""

from .._printing import rounded_up
from .fields import RISKS, RiskFields
from .report import Section


def transfer_section(terms: RiskFields) -> Section | None:
    if len(claims := terms._claim.by_table()) < 2:
        return None
    is_squared, rows = RISKS[terms.risk].power == 2, []
    names = "the certified model's risk", "the mean difference between the two models"
    for name, claim, kind in zip(names, claims, ("", "un"), strict=True):
        bound = claim.evaluate(terms.delta) / (claim.parts[0].weight if is_squared else 1)
        rows.append((name, rounded_up(bound), f"{claim.n_samples:,} {kind}labelled {terms._units}"))
    total = "the square of the sum of their roots" if is_squared else "their sum"
    lead = (
        f"This model was not tested against labels. Its bound has two terms, and is {total}. One "
        "is the bound of a model that was tested, and the other is on how much the two differ."
    )
    return Section("The two terms", tuple(rows), ("term", "at most", "from"), lead=(lead,))
