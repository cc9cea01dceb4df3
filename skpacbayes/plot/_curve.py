"""The bound and the test error against the number of rows."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from .._certificate.figures import cap_text
from .._certificate.result import Certificate
from ..bounds._checks import check_count
from ._drawing import BOUND, OBSERVED, REFERENCE, axes, caps, level, pyplot, risk_label
from ._refit import refit


class BoundCurveDisplay:
    """The bound and the test error against the number of training rows.

    Lines join the medians over the repeats, and bands span all of them. Each bound holds by
    itself, and is about the true risk: the error on a small test set can exceed it by chance.

    Parameters
    ----------
    train_sizes : array-like of shape (n_sizes,)
        The numbers of training rows, the prior fold included.
    certificates : nested sequence of Certificate, of shape (n_sizes, n_repeats)
        The certificate of each fit.
    test_risks : array-like of shape (n_sizes, n_repeats)
        Each fit's risk on the test rows, with that fit's own cap if it has one.

    Attributes
    ----------
    bounds_ : ndarray of shape (n_sizes, n_repeats)
        The bounds.
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.
    """

    def __init__(
        self,
        *,
        train_sizes: ArrayLike,
        certificates: Sequence[Sequence[Certificate]],
        test_risks: ArrayLike,
    ) -> None:
        self.train_sizes = train_sizes
        self.certificates = certificates
        self.test_risks = test_risks

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        train_sizes: ArrayLike = (0.125, 0.25, 0.5, 1.0),
        test_size: float = 0.25,
        n_repeats: int = 3,
        random_state: int | np.random.RandomState | None = 0,
        assume_fixed: Sequence[str] = (),
        n_jobs: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Fit copies of an estimator on random subsets of the rows, and draw the result.

        Parameters
        ----------
        estimator : estimator
            An estimator, or a pipeline or a search that `certify` accepts. It is left as it is.
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,)
            The targets.
        train_sizes : array-like of float or int, default=(0.125, 0.25, 0.5, 1.0)
            Shares of the rows outside the test set if they are floats, or else numbers of rows.
        test_size : float or int, default=0.25
            The share or number of rows kept for testing.
        n_repeats : int, default=3
            The number of random splits. None is stratified, since rows must stay i.i.d.
        random_state : int, RandomState or None, default=0
            Picks the splits.
        assume_fixed : sequence of str, default=()
            Pipeline steps that you vouch for, as in `certify`.
        n_jobs : int, default=None
            The number of fits to run at once.
        ax : matplotlib Axes, default=None
            Where to draw. By default, a new figure.

        Returns
        -------
        BoundCurveDisplay
            The display, drawn.
        """
        pyplot()
        n_repeats = check_count("n_repeats", n_repeats)
        seeds = check_random_state(random_state).randint(2**31 - 1, size=n_repeats)
        available, _ = train_test_split(np.arange(len(y)), test_size=test_size, shuffle=False)
        sizes = _row_counts(train_sizes, len(available))
        results = Parallel(n_jobs=n_jobs)(
            delayed(_fit_and_test)(estimator, X, y, size, test_size, seed, assume_fixed)
            for size in sizes
            for seed in seeds
        )
        table = np.array(results, dtype=object).reshape(len(sizes), n_repeats, 2)
        return cls(
            train_sizes=np.array(sizes),
            certificates=table[..., 0].tolist(),
            test_risks=table[..., 1].astype(float),
        ).plot(ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the picture.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. By default, a new figure.

        Returns
        -------
        BoundCurveDisplay
            This display.
        """
        ax, sizes = axes(ax), np.asarray(self.train_sizes)
        every = [each for row in self.certificates for each in row]
        self.bounds_ = np.array([[each.bound for each in row] for row in self.certificates])
        _band(ax, sizes, self.bounds_, BOUND, f"bound, at {level(every[0])}")
        _band(ax, sizes, np.asarray(self.test_risks), OBSERVED, "on the test rows")
        constant = [np.median([each.constant_risk for each in row]) for row in self.certificates]
        ax.plot(sizes, constant, "--", color=REFERENCE, label="best constant")
        ax.set_xscale("log")
        ax.minorticks_off()
        varied = len(caps(every)) > 1
        ticks = [
            f"{size:,}" + (_cap_range(row) if varied else "")
            for size, row in zip(sizes, self.certificates, strict=True)
        ]
        ax.set_xticks(sizes, ticks)
        ax.set_ylim(0, 1.1 * ax.get_ylim()[1])
        for size, row in zip(sizes, self.certificates, strict=True):
            _mark_vacuous(ax, size, row)
        ax.margins(x=0.1)
        ax.set(
            xlabel="training rows", ylabel=risk_label(every), title="The bound as rows are added"
        )
        ax.legend()
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _row_counts(train_sizes: ArrayLike, available: int) -> list[int]:
    sizes = np.asarray(train_sizes)
    if sizes.ndim == 1 and sizes.size and sizes.dtype.kind in "fiu":
        counts = np.rint(sizes * available) if sizes.dtype.kind == "f" else sizes
        if np.all((counts >= 2) & (counts <= available)):
            return sorted({int(count) for count in counts})
    raise ValueError(
        f"train_sizes must be shares in (0, 1], or integers, that give from 2 to the {available} "
        f"rows outside the test set; got {train_sizes!r}."
    )


def _fit_and_test(
    estimator: Any,
    X: Any,
    y: Any,
    size: int,
    test_size: float,
    seed: int,
    assume_fixed: Sequence[str],
) -> tuple[Certificate, float]:
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, train_size=size, test_size=test_size, random_state=seed
    )
    model, certificate = refit(estimator, X_train, y_train, assume_fixed)
    predictions, y_test = model.predict(X_test), np.ravel(y_test)
    if certificate.risk == "error rate":
        return certificate, float(np.mean(predictions != y_test))
    cap = certificate.loss_cap if certificate.risk == "mean capped absolute error" else None
    return certificate, float(np.minimum(np.abs(predictions - y_test), cap or math.inf).mean())


def _band(ax: Any, sizes: Any, values: Any, colour: str, label: str) -> None:
    ax.plot(sizes, np.median(values, axis=1), "o-", color=colour, label=label)
    ax.fill_between(sizes, values.min(axis=1), values.max(axis=1), color=colour, alpha=0.2, lw=0)


def _cap_range(row: Sequence[Certificate]) -> str:
    values = [each.loss_cap for each in row if each.loss_cap is not None]
    ends = dict.fromkeys([cap_text(min(values)), cap_text(max(values))])
    return "\ncap " + "\nto ".join(ends)


def _mark_vacuous(ax: Any, size: int, row: Sequence[Certificate]) -> None:
    """An infinite bound has no point to draw, and a clipped one looks better than it is."""
    count = sum(each.is_vacuous for each in row)
    if count:
        word = "inf" if any(math.isinf(each.bound) for each in row) else "vacuous"
        text = word if count == len(row) else f"{word} in {count} of {len(row)}"
        place = ax.get_xaxis_transform()
        ax.text(size, 0.98, text, transform=place, ha="center", va="top", color=BOUND, size="small")
