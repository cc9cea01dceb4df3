"""Numbers and names as they are printed. Rounding never makes a certificate say more."""

import math
import unicodedata
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

_DIGITS = 4
# More nines than these cannot be counted, so a smaller δ is printed as this one.
_SMALLEST_DELTA = 1e-12
_EXACT = Context(prec=400)
# These turn round the text that follows them, so that a figure could be made to read as another.
_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def rounded_up(value: float) -> str:
    return _rounded(value, ROUND_CEILING)


def rounded(value: float) -> str:
    return str(value) if isinstance(value, int) else _rounded(value, ROUND_HALF_EVEN)


def cap_text(cap: float) -> str:
    """Print a cap as it was typed if it is short, or else rounded down.

    A lower cap gives a lower risk, so the bound holds for the printed cap too.
    """
    return exact(cap) if float(f"{cap:.7g}") == cap else _rounded(cap, ROUND_FLOOR)


def prints_as_ceiling(bound: float, ceiling: float) -> bool:
    """Say whether a reader would take the bound for the largest value that the risk can have."""
    return float(rounded_up(bound)) >= float(cap_text(ceiling))


def share_text(part: int, whole: int) -> str:
    """Print a share as a percentage, which is 0% or 100% only if it is so exactly."""
    percent = round(100 * part / whole)
    if 0 < part < whole and percent in (0, 100):
        return "over 99%" if percent else "under 1%"
    return f"{percent}%"


def complement(value: float) -> str:
    """Print 1 − value, rounded down: a recall, given a bound on a class's error rate."""
    return f"{_EXACT.subtract(1, Decimal(rounded_up(value))).normalize(_EXACT):f}"


def confidence(delta: float) -> str:
    """Print 1 − δ as a percentage, rounded down."""
    share = Decimal(complement(max(delta, _SMALLEST_DELTA)))
    return f"{share.scaleb(2, _EXACT):f}%"


def exact(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def one_line(name: object) -> str:
    """Return a label or a name with line breaks and other control characters spelt out."""
    return "".join(char if _is_shown(char) else repr(char)[1:-1] for char in str(name))


def _is_shown(char: str) -> bool:
    # To Python no space but ASCII's is printable, and nor is a joiner or a soft hyphen.
    is_writing = char.isprintable() or unicodedata.category(char) in ("Zs", "Cf")
    return is_writing and char not in _REORDERING


def label_text(label: object) -> str:
    """Return a label, in quotes if it would otherwise be hard to see where it ends."""
    text = str(label)
    is_plain = text and text == text.strip() and (text[0] + text[-1]).isprintable()
    return one_line(text) if is_plain else repr(text)


def threshold_text(label: object, response: str, value: float) -> str:
    """Print a threshold's rule. A probability near 1 keeps the digits that tell it from 1."""
    digits = _DIGITS - (math.ceil(math.log10(1 - value)) if 0.9 < value < 1 else 0)
    short = float(f"{value:.{digits}g}")
    figure = exact(short) + ("" if short == value else " (rounded)")
    name = f"'{one_line(label)}'" if isinstance(label, str) else repr(label)
    return f"{name} is predicted where its {response} is at least {figure}"


def _rounded(value: float, rounding: str) -> str:
    if not math.isfinite(value):
        return str(value)
    # Starting from the shortest digits that identify the float keeps 0.1 from becoming 0.1001.
    return exact(float(Context(prec=_DIGITS, rounding=rounding).create_decimal(exact(value))))


def progress(verbose: int, message: str) -> None:
    if verbose:
        print(f"[skpacbayes] {message}", flush=True)
