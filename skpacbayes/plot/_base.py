"""What the displays share: their Axes, their labels, and the fits behind a picture."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Self

from sklearn import config_context
from sklearn.base import clone

from .._certificate.access import origin_of
from .._certificate.certificate import Certificate
from .._certificate.figures import limits
from .._evaluate.certify import certify
from .._gate.calls import fitted_on_copy
from .._gate.searches import is_routing, was_grouped
from .._printing import cap_text, one_line
from .._warnings import muted
from ..exceptions import VacuousBoundWarning

BOUND, OBSERVED, PRICE, REFERENCE = "#0b5394", "#e08214", "#9fc5e8", "#555555"
OTHER_BOUND = "#a61c3c"
_LONGEST_NAME, _LONGEST_LABEL = 40, 50


class Display(ABC):
    """A picture on one Axes."""

    @abstractmethod
    def _draw(self, ax: Any) -> Any:
        """Draw on this Axes, or on a new one if it is None, and return the Axes."""

    def plot(self, ax: Any = None) -> Self:
        """Draw the picture, and return this display, as each ``from_`` method does too.

        ``ax_`` and ``figure_`` then hold the Axes, or the first of several panels, and the Figure.
        These arguments mean the same in every method of every display:

        - ``ax``: the matplotlib Axes to draw on, which panels divide. By default, a new figure.
        - ``X``, ``y``: the features, as an array-like or a sparse matrix, and each row's target.
        - ``groups``: each row's patient, customer or site, as for ``fit``.
        - ``assume_fixed``: the names of pipeline steps that you vouch for, as in `certify`.
        - ``n_jobs``: the number of fits to run at once.
        """
        self.ax_ = self._draw(ax)
        self.figure_ = self.ax_.figure
        return self


def pyplot() -> Any:
    """Import matplotlib. Call this before any slow work, so that its absence shows at once."""
    try:
        import matplotlib.pyplot
    except ImportError as error:
        raise ImportError(
            "skpacbayes.plot needs matplotlib, the [plot] extra. Run: pip install matplotlib"
        ) from error
    return matplotlib.pyplot


def axes(ax: Any, height: float = 4.4) -> Any:
    return pyplot().subplots(figsize=(7, height), layout="constrained")[1] if ax is None else ax


def divided(ax: Any, size: tuple[float, float], shape: tuple[int, int], **options: Any) -> Any:
    """Return a grid for panels, in place of an Axes or else on a new figure of this size."""
    if ax is None:
        return pyplot().figure(figsize=size, layout="constrained").add_gridspec(*shape, **options)
    if ax.get_subplotspec() is None:
        raise ValueError("ax must be a subplot, to be divided into panels.")
    ax.set_axis_off()
    return ax.get_subplotspec().subgridspec(*shape, **options)


def literal(name: object) -> str:
    """Return a name that fits an axis, and that matplotlib will not take for a formula."""
    text = one_line(name)
    if len(text) > _LONGEST_NAME:
        half = _LONGEST_NAME // 2
        text = f"{text[: half - 1]}…{text[-half:]}"
    return text.replace("$", r"\$")


def caps(certificates: Iterable[Certificate]) -> set[str]:
    return {cap_text(each.loss_cap) for each in certificates if each.loss_cap is not None}


def risk_label(certificates: list[Certificate]) -> str:
    """Name the risk, with the cap or range if all the certificates share it."""
    first = certificates[0]
    risk = first.risk + (" on new groups" if origin_of(first).grouped else "")
    limit = limits(first) if len(caps(certificates)) <= 1 else ""
    # A long label would be clipped on one line.
    is_long = limit and len(risk + limit) > _LONGEST_LABEL
    return f"{risk}\n{limit.strip()}" if is_long else risk + limit


def refit(
    estimator: Any, X: Any, y: Any, groups: Any, assume_fixed: Sequence[str]
) -> tuple[Any, Certificate]:
    """Fit a copy, and return it with a certificate that accounts for any pipeline or search."""
    params = {} if groups is None else {"groups": groups}
    # Only routing takes the groups through a search or a plain Pipeline to the estimator.
    routing = is_routing() or bool(params)
    # The picture shows which bounds are vacuous.
    with muted(VacuousBoundWarning), config_context(enable_metadata_routing=routing):
        model = fitted_on_copy(clone(estimator), X, y, **params)
        certificate = certify(model, assume_fixed=assume_fixed)
    if params and not was_grouped(model):
        raise ValueError(
            "The groups did not reach the final estimator, whose bound would count every row as "
            "independent. Call set_fit_request(groups=True) on it."
        )
    return model, certificate
