"""The certificate of another model, from how often it differs from a certified one."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._certificate.access import about_no_model, claims_of, loss_of, origin_of, with_origin
from .._certificate.body import identified
from .._certificate.certificate import Certificate, issue, risk_fields
from .._checks import check_number
from .._core.assumptions import Assumptions
from .._core.caps import CappedError
from .._core.claims import DIFFERENCE, FIRST_MODEL, Claim, choice_among
from .._core.fixed_model import BY_HAND, FixedModel, Scope
from .._core.responses import Predictions
from .._gate.calls import batch_doubt, responses_on
from .._gate.evidence import Evidence
from .._gate.fixed_models import NEW_GROUPS, NO_TWINS
from .._gate.seen_rows import chosen_on, has_seen, known_again
from .._gate.verdict import Verdict
from .._metrics.classification import Classification
from .._metrics.regression import Regression
from .._nesting.layers import shipped_by
from .._rows.columns import rowwise
from .._rows.copies import Seen
from .._rows.dataset import Dataset, read_unlabelled, with_targets
from ..exceptions import UncertifiableError
from .certify import certify, warn_if_vacuous

_FIRST_SHARE = 2 / 3  # of δ. The models mostly agree, so their difference needs less of it
_UNSEEN = {
    "unlabelled": "The unlabelled rows are drawn as the labelled ones were. Neither model was "
    "fitted, tuned or chosen with them, and each predicts every row by itself."
}


def transfer_certificate(
    certified: Any,
    model: Any,
    X: Any,
    *,
    groups: Any = None,
    delta: float | None = None,
    n_candidates: int = 1,
    assume_fixed: Iterable[str] = (),
) -> Certificate:
    """Certify a refit, an export or any other model, by comparing it with a certified one.

    A model's error is at most the certified model's, plus how much the two differ. Rows with no
    labels show the second, so the new model may have been fitted on every labelled row.
    The `Certificate` is on the same risk, with the same cap or else the declared range's width,
    and has no bound for each class. Rows that one of our models saw raise `UncertifiableError`.

    Parameters
    ----------
    certified : estimator
        A fitted model that `certify` accepts.
    model : estimator or callable
        Any object with ``predict``, or a function from rows to predictions.
    X : array-like, sparse matrix, data frame or list
        Rows that neither model saw, in a form that both accept. Those of a Dask array or data
        frame stay on the workers.
    groups : array-like of shape (n_samples,), default=None
        Each row's patient, customer or site, if ``certified`` was fitted with groups. None of these
        groups may have had a row in either fit.
    delta : float, default=None
        The probability that the certificate is false. None is that of ``certified``.
    n_candidates : int, default=1
        The number of pairs of models that were compared by hand, listed in advance.
    assume_fixed : iterable of str, default=()
        Steps of ``certified`` that you vouch for, as in `certify`.

    See Also
    --------
    holdout_certificate : Certifies any model by itself, on labelled rows that it never saw.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skpacbayes import CertifiedClassifier, transfer_certificate
    >>> X, y = make_classification(4000, class_sep=2, random_state=0)
    >>> certified = CertifiedClassifier(GaussianNB()).fit(X[:2000], y[:2000])
    >>> refit = GaussianNB().fit(X[:2000], y[:2000])
    >>> transfer_certificate(certified, refit, X[2000:]).bound < 0.1
    True
    """
    first = certify(certified, n_candidates=n_candidates, assume_fixed=assume_fixed)
    delta = first.delta if delta is None else check_number("delta", delta, 0, 1)
    if isinstance(model, type) or not (hasattr(model, "predict") or callable(model)):
        raise TypeError(f"model must have predict, or be a function of the rows; got {model!r}.")
    other = model if hasattr(model, "predict") else SimpleNamespace(predict=model)
    fixed, assumed = _compared(certified, other, read_unlabelled(X, groups), first)
    fixed, loss = replace(fixed, charges=choice_among(BY_HAND, n_candidates)), _capped_loss(first)
    means = Classification(fixed) if loss is None else Regression(fixed, loss.cap)
    mean = means.error(loss.power) if loss and isinstance(means, Regression) else means.errors
    scope = Scope(fixed, means.table)

    terms = (
        claims_of(first).risk.charged({FIRST_MODEL: -math.log(_FIRST_SHARE)}),
        mean.bound(scope).charged({DIFFERENCE: -math.log(1 - _FIRST_SHARE)}),
    )
    own, difference = (term.evaluate(delta) for term in terms)
    weights = _minkowski(own, difference) if loss and loss.power == 2 else (1.0, 1.0)
    one, two = map(Claim.times, terms, weights)
    has_copies = one.clean is not None or two.clean is not None
    clean = (*(one.clean or one.parts), *(two.clean or two.parts)) if has_copies else None
    is_known = all(each.parts and each.clean != () for each in terms)
    claim = Claim((*one.parts, *two.parts), mean.ceiling, clean if is_known else ())

    seen = float(np.dot(weights, [first.empirical_risk, mean.estimate(scope.certified) or 0.0]))
    certificate = issue(
        claim,
        claim,
        delta,
        **risk_fields(loss),
        method=f"the bound of a {first.model}, and one on how much the two models differ",
        empirical_risk=min(seen, mean.ceiling),
        empirical_gibbs_risk=min(seen, mean.ceiling),
        constant_risk=first.constant_risk,
        assumptions=(*(f"Of the {first.model}: {a}" for a in first.assumptions), *assumed.values()),
    )
    grouped = origin_of(first).grouped
    certificate = with_origin(certificate, grouped=grouped, data_fingerprint=fixed.data.fingerprint)
    warn_if_vacuous(certificate)
    if other is not model:
        return about_no_model(certificate, getattr(model, "__name__", type(model).__name__))
    return identified(certificate, shipped_by(model))


def _compared(
    certified: Any, other: Any, data: Dataset, first: Certificate
) -> tuple[FixedModel, Assumptions]:
    """Return the other model, on rows whose targets are what the certified one predicts."""
    if ("groups" in data.given) < origin_of(first).grouped:
        raise ValueError(
            "The certified model was fitted with groups, so its risk is about new groups. Pass "
            "groups= here too, or groups=range(len(X)) if each row is from a group of its own."
        )
    if data.groups is not None and not origin_of(first).grouped:
        raise ValueError(
            "The certified model was fitted without groups, so its risk counts rows, and cannot be "
            "added to one that counts groups. Fit it again with groups=."
        )
    classes = certified.classes_ if first.risk == "error rate" else None
    data = with_targets(data, responses_on(certified, data).predictions, numeric=classes is None)
    predictions = responses_on(other, data).predictions
    both = certified, other
    if any(knows(m, data, labelled=False) for m in both for knows in (has_seen, chosen_on)):
        raise UncertifiableError(
            "One of the two models was fitted on some or all of these rows, where they may agree "
            "more than on new ones. Pass rows that neither has seen. They need no labels."
        )
    twins = [seen for m in both if (seen := known_again(m, data, labelled=False))]
    evidence = Evidence.of(certified, data, seen=reduce(Seen.joined, twins) if twins else None)
    everything = rowwise(lambda y: np.ones(len(y), dtype=bool), data.y)
    causes = batch_doubt(other, data.X), *evidence.doubts(everything)
    Verdict().doubting(*causes).refuse_if_doubted()
    fixed = FixedModel(
        data=data,
        certified=everything,
        copies=evidence.copies,
        responses=Predictions(classes, predictions=predictions),
        is_held_out=True,
    )
    assumed = _UNSEEN | evidence.assumptions | (NEW_GROUPS if "groups" in data.given else {})
    return fixed, assumed | (NO_TWINS if evidence.copies and not twins else {})


def _capped_loss(first: Certificate) -> CappedError | None:
    """The new model need not keep within a declared range, so its width becomes the cap."""
    loss, limits = loss_of(first), first.target_range
    if loss is None or first.loss_cap is not None or limits is None:
        return loss
    return replace(loss, cap=limits[1] - limits[0])


def _minkowski(own: float, difference: float) -> tuple[float, float]:
    """For every t > 0, (√a + √b)² ≤ (1 + t) a + (1 + 1/t) b. The two are equal at t = √(b/a)."""
    ratio = math.sqrt(max(difference, 1e-300) / max(own, 1e-300))
    return 1 + ratio, 1 + 1 / ratio
