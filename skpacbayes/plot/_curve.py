"""The bound and the test error against the number of rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.model_selection import train_test_split
from sklearn.utils import check_consistent_length, check_random_state

from .._certificate.access import loss_of, origin_of
from .._certificate.certificate import Certificate
from .._checks import check_count
from .._core.sides import draw_seed
from .._printing import cap_text, confidence
from .._rows.containers import indexable, own_rows, take_rows
from .._rows.dask.input import refuse_dask
from .._rows.passes import in_parallel
from .._rows.reading.beside import matched, read_groups
from .._rows.table import UnitLosses
from .._typing import Array
from ._base import BOUND, OBSERVED, REFERENCE, Display, axes, caps, pyplot, refit, risk_label


@dataclass(eq=False, repr=False, kw_only=True)
class BoundCurveDisplay(Display):
    """The bound and the test error against the number of training rows.

    Each bound holds by itself. The error on a small test set can exceed it by chance.

    Parameters
    ----------
    train_sizes : array-like of shape (n_sizes,)
        The numbers of training rows, or of groups, the prior fold included.
    certificates : nested sequence of Certificate, of shape (n_sizes, n_repeats)
        The certificate of each fit, or None where the subset lacked a class.
    test_risks : array-like of shape (n_sizes, n_repeats)
        Each fit's risk on the test rows, with that fit's own cap if it has one.

    Attributes
    ----------
    bounds_ : ndarray of shape (n_sizes, n_repeats)
        The bounds, with NaN where there is no certificate.
    """

    train_sizes: ArrayLike
    certificates: Sequence[Sequence[Certificate | None]]
    test_risks: ArrayLike

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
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
        groups : array-like of shape (n_samples,), default=None
            With these, subsets and test sets take whole groups, ``train_sizes`` and ``test_size``
            count groups, and each group counts equally.
        train_sizes : array-like of float or int, default=(0.125, 0.25, 0.5, 1.0)
            Shares of the rows outside the test set if they are floats, or else numbers of rows.
        test_size : float or int, default=0.25
            The share or number of rows kept for testing.
        n_repeats : int, default=3
            The number of random splits. None is stratified, since rows must stay i.i.d. A subset
            that lacks a class is not fitted, and the picture says so.
        random_state : int, RandomState or None, default=0
            Picks the splits.
        """
        pyplot()
        refuse_dask(X, "A learning curve takes its subsets of the rows in memory.")
        X, given = matched(indexable(X), {"y": y, "groups": groups})
        check_consistent_length(X, y := indexable(given.get("y")))
        found = None if groups is None else read_groups(given["groups"], y)
        numbers = np.arange(len(y)) if found is None else found.numbers
        split = partial(train_test_split, np.unique(numbers), test_size=test_size)
        sizes = _counts(train_sizes, len(split(shuffle=False)[0]), groups)
        # An integer would give every repeat the same seed.
        if isinstance(random_state, Integral):
            random_state = check_random_state(random_state)
        seeds = [draw_seed(random_state) for _ in range(check_count("n_repeats", n_repeats))]

        def fit_and_test(job: tuple[int, int]) -> tuple[Certificate | None, float]:
            train, test = split(train_size=job[0], random_state=job[1])
            train_groups = test_groups = None
            if groups is not None:
                train, test = (np.flatnonzero(np.isin(numbers, part)) for part in (train, test))
                train_groups, test_groups = numbers[train], numbers[test]
            # A certificate assumes that its rows show every label. Drawing again would bias them.
            targets = np.ravel(y)
            if is_classifier(estimator) and set(targets[train].tolist()) < set(targets.tolist()):
                return None, np.nan
            rows = take_rows(X, train), take_rows(y, train), train_groups
            model, certificate = refit(estimator, *rows, assume_fixed)
            loss, true, said = loss_of(certificate), targets[test], model.predict(own_rows(X, test))
            losses = said != true if loss is None else loss.values(true.astype(float), said)
            return certificate, float(UnitLosses(losses, true, test_groups).overall().mean())

        results = in_parallel(fit_and_test, list(product(sizes, seeds)), n_jobs)
        table = np.array(results, dtype=object).reshape(len(sizes), n_repeats, 2)
        certificates, risks = table[..., 0].tolist(), table[..., 1].astype(float)
        return cls(train_sizes=sizes, certificates=certificates, test_risks=risks).plot(ax=ax)

    def _draw(self, ax: Any) -> Any:
        fitted = [[each for each in row if each is not None] for row in self.certificates]
        every = [each for row in fitted for each in row]
        if not every:
            raise ValueError("Every subset lacks a class. Use larger train_sizes, or more repeats.")
        ax, sizes = axes(ax), np.asarray(self.train_sizes)
        self.bounds_, constant = (
            np.array([[getattr(each, name, np.nan) for each in row] for row in self.certificates])
            for name in ("bound", "constant_risk")
        )
        units, level = origin_of(every[0]).units, confidence(every[0].delta)
        _band(ax, sizes, self.bounds_, BOUND, f"bound, at {level} confidence")
        _band(ax, sizes, np.asarray(self.test_risks), OBSERVED, f"on the test {units}")
        ax.plot(sizes, _summary(constant)[1], "--", color=REFERENCE, label="best constant")
        ax.set_xscale("log")
        ax.minorticks_off()
        varied = len(caps(every)) > 1
        ticks = [
            f"{size:,}" + (_cap_range(row) if varied and row else "")
            for size, row in zip(sizes, fitted, strict=True)
        ]
        ax.set_xticks(sizes, ticks)
        ax.set_ylim(0, 1.1 * ax.get_ylim()[1])
        for size, row in zip(sizes, self.certificates, strict=True):
            _mark_gaps(ax, size, row)
        ax.update_datalim([(sizes[0], 0), (sizes[-1], 0)], updatey=False)
        ax.margins(x=0.1)
        ax.set(xlabel=f"training {units}", ylabel=risk_label(every))
        ax.set_title(f"The bound as {units} are added")
        ax.legend()
        return ax


def _counts(train_sizes: ArrayLike, available: int, groups: Any) -> Array:
    sizes = np.asarray(train_sizes)
    if sizes.ndim == 1 and sizes.size and sizes.dtype.kind in "fiu":
        counts = np.rint(sizes * available) if sizes.dtype.kind == "f" else sizes
        if np.all((counts >= 2) & (counts <= available)):
            return np.unique(counts.astype(int))
    raise ValueError(
        f"train_sizes must be shares in (0, 1], or integers, that give from 2 to the {available} "
        f"{'rows' if groups is None else 'groups'} outside the test set; got {train_sizes!r}."
    )


def _band(ax: Any, sizes: Any, values: Any, colour: str, label: str) -> None:
    least, median, most = _summary(values)
    ax.plot(sizes, median, "o-", color=colour, label=label)
    ax.fill_between(sizes, least, most, color=colour, alpha=0.2, lw=0)


def _summary(values: Any) -> Any:
    """Return each size's least, median and largest value, over the subsets that were fitted."""
    rows = (row if np.isnan(row).all() else row[~np.isnan(row)] for row in values)
    return np.transpose([(row.min(), np.median(row), row.max()) for row in rows])


def _cap_range(row: Sequence[Certificate]) -> str:
    values = [each.loss_cap for each in row if each.loss_cap is not None]
    ends = dict.fromkeys([cap_text(min(values)), cap_text(max(values))])
    return "\ncap " + "\nto ".join(ends)


def _mark_gaps(ax: Any, size: int, row: Sequence[Certificate | None]) -> None:
    """A missing or infinite bound has no point, and a clipped one looks better than it is."""
    fitted = [each for each in row if each is not None]
    word = "inf" if any(math.isinf(each.bound) for each in fitted) else "vacuous"
    n_vacuous = sum(each.is_vacuous for each in fitted)
    counts = {word: n_vacuous, "lacks a class": len(row) - len(fitted)}
    text = "\n".join(
        name if count == len(row) else f"{name} in {count} of {len(row)}"
        for name, count in counts.items()
        if count
    )
    if text:
        place = ax.get_xaxis_transform()
        ax.text(size, 0.98, text, transform=place, ha="center", va="top", color=BOUND, size="small")
