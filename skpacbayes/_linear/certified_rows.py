"""How a model remembers which rows it certified.

A fit in memory keeps a bit for each row. A fit on Dask keeps the deal instead, so that the model
does not grow with the rows.
"""

from typing import Any

import numpy as np

from .._core.deal import Deal
from .._core.sides import Side
from .._rows.dask.input import aligned
from .._rows.dask.pieces import Pieces, kept, summed
from .._rows.hashing import ordered_hash
from .._rows.table import Table
from .._storage.released.deal import DealByRuns

MOST_BITS = 2**23  # a megabyte: up to here, a mask that the deal alone cannot give is kept


def remembered(side: Side) -> Any:
    """Return plain data from which `recalled` gives the side's mask."""
    mask, grouped = side.mask, side.table.groups is not None
    if not isinstance(mask, Pieces):
        return np.packbits(mask)
    if (grouped or side.hand is None) and len(mask) <= MOST_BITS:
        return np.packbits(np.concatenate(mask.fetch()))
    if side.hand is None:
        return {}
    deal, hand = side.hand
    stored = {"n_units": deal.n_units, "sizes": list(deal.sizes), "seed": deal.seed}
    return {"uniform deal": stored, "hand": hand, "hash": _hash(mask)}


def recalled(stored: Any, n_rows: int, table: Table | None = None) -> Any:
    """Return the mask: in memory, or beside a ``table`` of the fit's rows and groups."""
    if not isinstance(stored, dict):
        mask = np.unpackbits(stored, count=n_rows).astype(bool)
        if table is None or table.is_local:
            return mask
        return kept(aligned(mask, table.target_column(), "the mask"))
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
    if _hash(mask) != stored["hash"]:
        raise AttributeError(
            "This model's rows were dealt with a release of NumPy or skpacbayes that shuffles "
            "differently, so its certified rows cannot be found. Use those releases, or refit it."
        )
    return mask


def _hash(mask: Any) -> int:
    return int(summed(ordered_hash, mask, mask.starts if isinstance(mask, Pieces) else 0))
