"""Coefficients with their posterior spread."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._checks import check_count
from .._linear.base import LinearEstimator
from .._linear.distribution import coordinates_of
from .._nesting.layers import last_step
from .._printing import label_text
from .._typing import Array
from ._base import BOUND, REFERENCE, axes, literal

_MAX_CLASSES = 10  # the colours that can be told apart


@dataclass(eq=False, repr=False, kw_only=True)
class CoefficientDisplay:
    """The largest coefficients, each with the posterior's mean ± 2 standard deviations.

    The spread is how far the weights may move at little cost to the bound. It is no confidence
    interval.

    Parameters
    ----------
    coef, mean, std : array-like of shape (n_series, n_features)
        The coefficients, and the posterior's mean and standard deviation on the same scale.
    feature_names : sequence of str
        A name for each column.
    classes : sequence, default=None
        A label for each series, if there is one series for each class.
    unit : str, default="coefficient"
        The label of the horizontal axis.
    """

    coef: ArrayLike
    mean: ArrayLike
    std: ArrayLike
    feature_names: Sequence[str]
    classes: Sequence[Any] | None = None
    unit: str = "coefficient"

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        feature_names: Sequence[str] | None = None,
        classes: Sequence[Any] | None = None,
        standardize: bool = True,
        max_features: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw the coefficients of a fitted model, without the intercept.

        Parameters
        ----------
        estimator : estimator
            A fitted estimator, or a pipeline or a search around one.
        feature_names : sequence of str, default=None
            The names of the columns that the final estimator sees. By default, those it was
            given, or those that the pipeline makes.
        classes : sequence, default=None
            With three classes or more, the labels to draw: at most 10. By default, all.
        standardize : bool, default=True
            Whether to multiply each coefficient by its feature's spread on the prior fold, so that
            features in different units can be compared, and a rare 0/1 column counts for little.
        max_features : int, default=None
            How many features to draw, largest first. By default, as many as stay legible.
        """
        final: Any = last_step(estimator)
        check_is_fitted(estimator)
        if not isinstance(final, LinearEstimator):
            raise ValueError(f"A {type(final).__name__} has no posterior to draw.")
        weights, unit = _weights(final, standardize)
        names = _names(estimator) if feature_names is None else list(feature_names)
        if len(names) != (size := final.n_features_in_):
            raise ValueError(f"feature_names must hold {size} names; got {len(names)}.")
        series, labels = _series(final, classes)
        coef, mean, std = weights[:, series]
        display = cls(coef=coef, mean=mean, std=std, feature_names=names, classes=labels, unit=unit)
        return display.plot(ax=ax, max_features=max_features)

    def plot(self, ax: Any = None, *, max_features: int | None = None) -> Self:
        """Draw as `BoundTermsDisplay.plot` does. ``max_features`` is as in `from_estimator`."""
        coef, mean, std = (np.atleast_2d(each) for each in (self.coef, self.mean, self.std))
        n_series, n_features = coef.shape
        if max_features is None:
            max_features = max(5, min(15, 30 // n_series))
        # Rounded coefficients tie up to rounding error, and the posterior mean breaks those ties.
        size = np.abs(coef).max(axis=0)
        rank = np.round(size / (size.max() or 1), 9)
        order = np.lexsort((-np.abs(mean).max(axis=0), -rank))
        shown = order[: check_count("max_features", max_features)]
        ax = axes(ax, 2 + len(shown) * (0.12 + 0.11 * n_series))
        rows = np.arange(len(shown))
        for series, shift in enumerate((np.arange(n_series) - (n_series - 1) / 2) / (n_series + 1)):
            colour, label = BOUND, None
            if self.classes is not None:
                colour, label = f"C{series}", f"class {literal(label_text(self.classes[series]))}"
            centre, reach = mean[series, shown], 2 * std[series, shown]
            ax.hlines(rows + shift, centre - reach, centre + reach, colour, alpha=0.4, lw=4)
            ax.plot(coef[series, shown], rows + shift, "o", ms=5, color=colour, label=label)
        ax.axvline(0, color=REFERENCE, lw=0.8, zorder=0)
        for row in rows[1::2]:
            ax.axhspan(row - 0.5, row + 0.5, color=REFERENCE, alpha=0.06, lw=0, zorder=0)
        ax.set_yticks(rows, [literal(self.feature_names[index]) for index in shown])
        ax.set(ylim=(len(shown) - 0.5, -0.5), xlabel=self.unit.replace(", per ", ",\nper "))
        which = "Coefficients"
        if len(shown) < n_features:
            which = f"The largest coefficients: {len(shown)} of {n_features:,} features"
        ax.set_title(f"{which}\ndots: the model; bars: posterior mean ± 2 std", size="medium")
        if self.classes is not None:
            ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _weights(estimator: Any, standardize: bool) -> tuple[Array, str]:
    """Return ``coef_`` above the posterior's mean and standard deviation, and their unit."""
    posterior, coef = estimator.posterior_, np.atleast_2d(estimator.coef_)
    mean, std = (each[:, : coef.shape[1]] for each in np.atleast_2d(posterior.mean, posterior.std))
    coordinates, unit = coordinates_of(posterior), "change in the prediction"
    centre, scale = coordinates.centre, coordinates.scale
    if is_classifier(estimator):
        # Least squares, in coordinates where no feature's unit can dominate.
        overlap = np.sum(coef * scale * mean * scale)
        factor = overlap / np.sum((mean * scale) ** 2) if overlap > 0 else 1.0
        mean, std, unit = factor * mean, factor * std, "change in the class's score"
        if len(coef) == 1:
            unit = f"change in the log-odds of class {literal(label_text(estimator.classes_[1]))}"
    if not standardize or np.all(scale == 1):
        return np.array([coef, mean, std]), f"{unit}, per unit of the feature"
    # The fit gives a 0/1 column the scale ½ however rare it is, and its frequency as the centre.
    share = np.clip(centre, 0, 1)
    is_binary = np.isclose(scale, 0.5, rtol=1e-9) & (share == centre) & coordinates.intercept
    spread = np.where(is_binary, np.sqrt(share * (1 - share)), scale)
    return np.array([coef, mean, std]) * spread, f"{unit}, per standardised unit"


def _short(names: Sequence[Any]) -> list[str]:
    """Drop the prefixes that a ColumnTransformer adds, unless they tell two columns apart."""
    short = [str(name).partition("__")[2] for name in names]
    return short if all(short) and len(set(short)) == len(short) else list(names)


def _names(model: Any) -> list[str]:
    final = last_step(model)
    if hasattr(final, "feature_names_in_"):
        names = list(final.feature_names_in_)
        return names if final is model else _short(names)
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Pipeline) and len(model) > 1 and model[-1] is final:
        # Not every step can name what it makes.
        with suppress(AttributeError):
            if (names := model[:-1].get_feature_names_out()) is not None:
                return _short(names)
    return [f"x{index}" for index in range(final.n_features_in_)]


def _series(estimator: Any, classes: Sequence[Any] | None) -> tuple[list[int], list[Any] | None]:
    """Return the rows of ``coef_`` to draw, and their labels if each stands for a class."""
    known = list(getattr(estimator, "classes_", ()))
    if len(known) < 3:
        if classes is not None:
            raise ValueError("classes would be ignored: this model has one set of coefficients.")
        return [0], None
    labels = known if classes is None else list(classes)
    if not 1 <= len(labels) <= _MAX_CLASSES:
        raise ValueError(f"Use classes to choose from 1 to {_MAX_CLASSES} labels to draw.")
    if unknown := [label for label in labels if label not in known]:
        raise ValueError(f"classes holds {unknown[0]!r}, which is not in classes_.")
    return [known.index(label) for label in labels], labels
