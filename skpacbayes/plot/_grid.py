"""The bound over a grid of alpha and prior_variance."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from .._certificate.access import origin_of
from .._certificate.body import charged
from .._certificate.certificate import Certificate
from .._core.claims import choice_among
from .._core.fixed_model import SEARCH, record_of
from .._gate.estimator import is_linear
from .._gate.route import follow
from .._gate.searches import ROUTING_LINE, refuse_splitters, selection, was_grouped
from .._linear.base import LinearEstimator
from .._nesting.layers import final_estimator, last_step
from .._printing import cap_text, confidence, rounded_up
from .._rows.dask.input import refuse_dask
from .._rows.passes import in_parallel
from .._rows.reading.beside import read_groups
from .._rows.table import groups_digest
from .._storage.step_state import responses, state_digest
from ._base import OBSERVED, Display, axes, caps, pyplot, refit, risk_label

_NAMES = ("alpha", "prior_variance")


@dataclass(eq=False, repr=False, kw_only=True)
class BoundGridDisplay(Display):
    """The bound for each pair of ``alpha`` and ``prior_variance``.

    Each cell is a fit to all the rows, and all the bounds hold together, so you may pick any. The
    title says if they pay for that. Vacuous and infinite cells are grey.

    Parameters
    ----------
    alphas, prior_variances : sequence of float or "auto"
        The values along each side.
    certificates : nested sequence of Certificate, of shape (n_alphas, n_prior_variances)
        The certificate of each fit.
    chosen : (int, int), default=None
        The row and the column of a cell to outline.

    Attributes
    ----------
    bounds_ : ndarray of shape (n_alphas, n_prior_variances)
        The bounds.
    """

    alphas: Sequence[float | str]
    prior_variances: Sequence[float | str]
    certificates: Sequence[Sequence[Certificate]]
    chosen: tuple[int, int] | None = None

    @classmethod
    def from_search(
        cls,
        search: Any,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        assume_fixed: Sequence[str] = (),
        n_jobs: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Refit each cell of a search's grid, and outline the one that the search chose.

        Any other parameter stays at its best value, and every cell pays for that as in `certify`.

        Parameters
        ----------
        search : GridSearchCV
            A fitted search over ``alpha``, ``prior_variance`` or both.
        X, y, groups : array-like
            What the search was given. ``groups`` is None if it had none.
        """
        pyplot()
        if not (hasattr(search, "best_params_") and hasattr(search, "param_grid")):
            raise ValueError("from_search needs a fitted grid search. Or else use from_estimator.")
        best = clone(search.estimator).set_params(**clone(search.best_params_, safe=False))
        keys, settings = _keys(best), best.get_params()
        tried = getattr(search, "all_cv_results_", search.cv_results_)["params"]
        if not any(key in params for key in keys for params in tried):
            raise ValueError("The search is over neither alpha nor prior_variance.")
        alphas, variances = (
            _ordered([settings[key], *(params[key] for params in tried if key in params)])
            for key in keys
        )
        refuse_splitters(search, has_groups=was_grouped(search))
        n_others = selection(search, type(search).__name__, counted_apart=_NAMES).n_candidates
        refuse_dask(groups, "A search's groups are compared in memory.")
        given = None if groups is None else groups_digest(read_groups(groups, np.empty(len(y))))
        if given != getattr(record_of(final_estimator(search)), "groups_digest", None):
            raise ValueError(
                "groups must be the groups that the search's estimator was fitted with, or None if "
                f"it had none. A search passes them on only after {ROUTING_LINE}."
            )
        fit = partial(refit, X=X, y=y, groups=groups, assume_fixed=assume_fixed)
        display = cls._fitted(best, alphas, variances, fit, n_jobs, n_others)
        display.chosen = alphas.index(settings[keys[0]]), variances.index(settings[keys[1]])
        return display.plot(ax=ax)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        alphas: Iterable[float | str],
        prior_variances: Iterable[float | str],
        groups: Any = None,
        assume_fixed: Sequence[str] = (),
        n_jobs: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Fit a copy of an estimator for each cell of a grid, and draw the bounds.

        Parameters
        ----------
        estimator : estimator
            An estimator, or a pipeline that `certify` accepts. It is left as it is.
        alphas, prior_variances : iterable of float or "auto"
            The values to try.
        """
        pyplot()
        rows, columns = _ordered(alphas), _ordered(prior_variances)
        if not (rows and columns):
            raise ValueError("alphas and prior_variances must each hold at least one value.")
        fit = partial(refit, X=X, y=y, groups=groups, assume_fixed=assume_fixed)
        return cls._fitted(estimator, rows, columns, fit, n_jobs, 1).plot(ax=ax)

    @classmethod
    def _fitted(
        cls, model: Any, rows: list, columns: list, fit: Callable, n_jobs: int | None, n_others: int
    ) -> Self:
        """Refit each cell. The rows could have set the other parameters in ``n_others`` ways."""
        alpha, variance = _keys(model)
        cells = [clone(model).set_params(**{alpha: a, variance: v}) for a in rows for v in columns]
        fits = in_parallel(lambda cell: _with_event(*fit(cell)), cells, n_jobs)
        events = {index if event is None else event for index, (_, event) in enumerate(fits)}
        results = (charged(each, choice_among(SEARCH, n_others * len(events))) for each, _ in fits)
        certificates = [[next(results) for _ in columns] for _ in rows]
        return cls(alphas=rows, prior_variances=columns, certificates=certificates)

    def _draw(self, ax: Any) -> Any:
        plt, ax = pyplot(), axes(ax)
        every = [each for row in self.certificates for each in row]
        shape = len(self.alphas), len(self.prior_variances)
        self.bounds_ = np.reshape([each.bound for each in every], shape)
        vacuous = np.reshape([each.is_vacuous for each in every], shape)
        colours = plt.get_cmap("Blues").with_extremes(bad="#cccccc")
        shown = np.ma.masked_array(self.bounds_, vacuous)
        image = ax.imshow(shown, cmap=colours, origin="lower", aspect="auto")
        if not vacuous.all():
            ax.figure.colorbar(image, ax=ax)
        varied = len(caps(every)) > 1
        for (row, column), each in zip(np.ndindex(shape), every, strict=True):
            lines = [rounded_up(each.bound) + ("\nvacuous" if each.is_vacuous else "")]
            if varied and each.loss_cap is not None:
                lines.append(f"cap {cap_text(each.loss_cap)}")
            dark = not each.is_vacuous and image.norm(each.bound) > 0.6
            style = {"color": "white" if dark else "black", "size": "small"}
            ax.text(column, row, "\n".join(lines), ha="center", va="center", **style)
        note = f"{confidence(every[0].delta)} confidence; each cell fitted to all rows"
        if self.chosen is not None:
            corner = self.chosen[1] - 0.48, self.chosen[0] - 0.48
            ax.add_patch(plt.Rectangle(corner, 0.96, 0.96, fill=False, ec=OBSERVED, lw=3))
            note += "; outlined: the search's choice"
        ax.set_xticks(range(shape[1]), map(_tick, self.prior_variances))
        ax.set_yticks(range(shape[0]), map(_tick, self.alphas))
        ax.set(xlabel="prior_variance", ylabel="alpha (larger trusts the data more)")
        if nats := min(each.charges.get(SEARCH, 0.0) for each in every):
            note += f"\neach bound pays for a choice among {math.exp(nats):.0f} fits"
        ax.set_title(f"Bound on the {risk_label(every)}\n{note}", size="medium")
        return ax


def _with_event(model: Any, certificate: Certificate) -> tuple[Certificate, str | None]:
    """Return a certificate, and a key that fits share only if one event covers them all."""
    route = follow(model)
    estimator, steps = route.estimator, route.steps
    is_free = is_linear(estimator) and estimator.bound == "tight"
    if not (is_free and isinstance(estimator.random_state, Integral)):
        return certificate, None
    # Many steps have a seed that they never use, and some are random without one.
    behaviour = responses(steps, estimator.n_features_in_)
    fingerprint = origin_of(route.certificate).data_fingerprint
    return certificate, state_digest([steps, behaviour, fingerprint])


def _keys(estimator: Any) -> list[str]:
    """Return the names by which ``set_params`` reaches the two parameters."""
    final = last_step(estimator)
    if not isinstance(final, LinearEstimator):
        raise ValueError(f"The grid is of a PACBayes estimator; got {type(final).__name__}.")
    prefixes = (f"{key}__" for key, value in estimator.get_params().items() if value is final)
    prefix = next(prefixes, "")
    return [prefix + name for name in _NAMES]


def _ordered(values: Iterable[Any]) -> list[Any]:
    return sorted(set(values), key=lambda value: (0, value) if isinstance(value, Real) else (1, 0))


def _tick(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.4g}"
