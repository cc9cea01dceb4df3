"""How a model remembers which rows it certified.

A fit in memory keeps a bit for each row. A fit on Dask keeps the deal instead, so that the model
does not grow with the rows.
"""

from typing import Any

import numpy as np

from .._core.sides import Deal, Side
from .._rows.columns import column_hash, packed
from .._rows.table import Table
from .._typing import Column
from .released.deal import DealByRuns

MOST_BITS = 2**23  # a megabyte: up to here, a mask that the deal alone cannot give is kept


def stored_mask(side: Side) -> Any:
    """Return plain data from which `recalled_mask` gives the side's mask."""
    follows_from_deal = side.hand is not None and side.table.groups is None
    if (bits := packed(side.mask, 0 if follows_from_deal else MOST_BITS)) is not None:
        return bits
    if side.hand is None:
        return {}
    deal, hand = side.hand
    stored = {"n_units": deal.n_units, "sizes": list(deal.sizes), "seed": deal.seed}
    return {"uniform deal": stored, "hand": hand, "hash": column_hash(side.mask)}


def recalled_mask(stored: Any, n_rows: int, table: Table | None = None) -> Column:
    """Return the mask: in memory, or beside a ``table`` of the fit's rows and groups."""
    if not isinstance(stored, dict):
        mask = np.unpackbits(stored, count=n_rows).astype(bool)
        return mask if table is None else table.beside(mask)
    too_large = f"A fit on Dask keeps no mask of more than {MOST_BITS:,} rows"
    if not stored:
        raise AttributeError(f"{too_large}. The certified rows are those outside prior_rows.")
    deal = DealByRuns(**stored["deal"]) if "deal" in stored else Deal(**stored["uniform deal"])
    if table is not None:
        mask = table.unit_values(deal.hands_of) == stored["hand"]
    elif deal.n_units == n_rows:
        mask = deal.hands() == stored["hand"]
    else:
        raise AttributeError(
            f"{too_large}, and this one follows from the groups, which the model does not keep. "
            "certify_metrics finds it from them."
        )
    # NumPy does not promise that a seed gives the same shuffle in every release.
    if column_hash(mask) != stored["hash"]:
        raise AttributeError(
            "This model's rows were dealt with a release of NumPy or skpacbayes that shuffles "
            "differently, so its certified rows cannot be found. Use those releases, or refit it."
        )
    return mask
