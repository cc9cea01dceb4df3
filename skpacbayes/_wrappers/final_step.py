"""A pipeline's last step: how the fold, the groups and the number of sides reach its estimator."""

from collections.abc import Mapping
from typing import Any

from sklearn import config_context

from .._certificate.body import charged
from .._certificate.certificate import Certificate
from .._core.claims import choice_among
from .._core.sides import SIDE
from .._gate.estimator import adopt_certificate, is_linear, is_own_estimator
from .._gate.route import follow, refusal
from .._gate.splitters import ROUTING_LINE, is_routing, was_grouped
from .._nesting.layers import grids, join, layers
from .._printing import rounded_up
from .._typing import Array
from .._warnings import warn
from ..exceptions import UncertifiableError, VacuousBoundWarning
from .stand_ins import adopt_fit, taking_fold


class FinalStep:
    """The estimator, or the searches and pipelines that hold it."""

    def __init__(self, name: str, step: Any) -> None:
        *nest, end = layers(step, name, fitted=False)
        for layer in nest:
            if layer.kind not in ("search", "pipeline") or not layer.is_known:
                raise refusal(layer)
        if is_own_estimator(end.model) and not is_linear(end.model):
            raise UncertifiableError(
                f"{end.label} draws its own folds, and needs no CertifiedPipeline. Put a plain "
                "Pipeline of all the steps inside it."
            )
        if not is_linear(end.model):
            raise refusal(end)
        searches = [layer for layer in nest if layer.kind == "search"]
        self.step, self.estimator, self._has_search = step, end.model, bool(searches)
        # How a fit parameter is addressed to each layer, outermost first.
        self._prefixes = list(dict.fromkeys(layer.path for layer in layers(step, fitted=False)))
        for search in searches:
            keys = {join(search.path, key) for grid in grids(search.model) for key in grid}
            for name in ("random_state", "prior_fraction"):
                if join(end.path, name) in keys:
                    raise ValueError(
                        f"{search.label} searches over {name}, which would be ignored: the "
                        "pipeline draws the fold first. Put that search around the pipeline."
                    )

    def pop_fold(self, params: dict[str, Any]) -> Any:
        """Remove and return a fold that the caller addressed to the estimator, if any."""
        names = ["prior_rows", join(self._prefixes[-1], "prior_rows"), self._alias("prior_rows")]
        folds = [params.pop(name) for name in names if name in params]
        return folds[0] if folds else None

    def take_groups(self, params: dict[str, Any]) -> list[Any]:
        """Return each set of groups that is addressed to this step. Routed ones stay in place."""
        if is_routing():
            alias = None if self.step is self.estimator else self._alias("groups")
            found = [params.get(alias or "groups")]
        else:
            found = [params.pop(join(prefix, "groups"), None) for prefix in self._prefixes]
        return [groups for groups in found if groups is not None]

    def fit(
        self, X: Any, y: Any, fold: Array, groups: Any, params: Mapping[str, Any], n_sides: int
    ) -> None:
        """Fit on every row, and certify those outside the fold as one of ``n_sides`` sides."""
        grouping = {} if groups is None or is_routing() else {"groups": groups}
        if self.step is self.estimator:
            if n_sides == 1:
                self.step.fit(X, y, prior_rows=fold, **grouping, **params)
            else:
                self.step._fit_as_side(
                    X, y, fold, **{"groups": None, **grouping, **params}, n_sides=n_sides
                )
            return
        # Without routing, a search would give the groups to its splitter alone.
        needs_routing = bool(grouping) and self._has_search
        if needs_routing and params:
            raise ValueError(
                f"A search can pass groups on together with {', '.join(params)} only under "
                f"metadata routing. Add the line {ROUTING_LINE}."
            )
        with config_context(enable_metadata_routing=is_routing() or needs_routing):
            stand_in, prefix = taking_fold(self.step), "" if is_routing() else self._prefixes[-1]
            ours = {"prior_rows": fold, **grouping}
            stand_in.fit(X, y, **{join(prefix, name): ours[name] for name in ours}, **params)
        shipped = follow(stand_in).estimator
        # A search ships a copy, which should show the fraction that drew its fold.
        shipped.prior_fraction = self.estimator.prior_fraction
        if groups is not None and not was_grouped(shipped):
            raise unreached_groups()
        # Whichever candidate won, it is one of several sides' winners.
        if n_sides > 1:
            own = shipped.certificate_
            reissue(stand_in, charged(own, choice_among(SIDE, n_sides)))
            if not own.is_vacuous:
                warn_about_charges(shipped.certificate_)
        adopt_fit(self.step, stand_in)

    def _alias(self, name: str) -> str | None:
        alias = self.estimator.get_metadata_routing().fit.requests.get(name)
        return alias if is_routing() and isinstance(alias, str) else None


def warn_about_charges(certificate: Certificate) -> None:
    """Warn if charges that the estimator's own fit did not know of have left nothing."""
    if certificate.is_vacuous:
        warn(
            f"The bound, {rounded_up(certificate.bound)}, is vacuous once the pipeline's choices "
            "are paid for. More rows or fewer candidates may give a useful one.",
            VacuousBoundWarning,
        )


def unreached_groups() -> ValueError:
    return ValueError(
        "The groups did not reach the final estimator, whose bound would count every row as "
        "independent. Call set_fit_request(groups=True) on it."
    )


def reissue(step: Any, certificate: Certificate) -> None:
    """Give a freshly fitted step's estimator this certificate, in place of its own."""
    route = follow(step)
    adopt_certificate(route.estimator, certificate)
    for layer in route.certified_pipelines:
        layer.model._fitted_steps_["certificate"] = route.estimator.certificate_
