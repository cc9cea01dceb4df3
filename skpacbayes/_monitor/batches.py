"""One batch: checked against what the certificate knows, and handed to the table of metrics."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from .._core.fixed_model import FixedModel
from .._core.responses import Responses
from .._metrics.classification import Classification
from .._metrics.regression import Regression
from .._rows.dataset import Dataset
from .._rows.hashing import mix
from .._rows.labels import distinct_labels, label_family, label_positions
from .._rows.places import row_name
from .._rows.reading.outcomes import Outcomes
from .._rows.units import Groups
from .._storage.labels import stored_label
from .._typing import Array

_NOT_BY_CHANCE = 25.0  # nats: two fresh batches are then equal about once in 10¹¹
_MANY_NUMBERS = 10  # two fresh batches do not share so many distinct real numbers, and no other
# In probability. With three classes or more, a model such as SVC may overrule a narrow lead.
_ROUNDING, _NARROW_LEAD = 1e-6, 0.2


class Classes(NamedTuple):
    """What is known of a classifier's classes. Metrics in format 2 do not list them all."""

    labels: tuple[Any, ...] = ()  # as JSON holds them
    size: int | None = None

    @property
    def is_complete(self) -> bool:
        """Whether ``labels`` are all of them, in the order of the probabilities' columns."""
        return len(self.labels) == self.size


@dataclass(frozen=True, eq=False)
class Batch:
    """It stands in for the model, whose responses it holds. Labels are given by position."""

    y_true: Array
    y_pred: Array
    classes: Classes | None = None  # None for a regressor
    scores: Array | None = None
    groups: Groups | None = None
    by: Groups | None = None
    weights: Array | None = None

    @property
    def n_units(self) -> int:
        return len(self.y_true) if self.groups is None else self.groups.count

    @property
    def classes_(self) -> Array | None:
        known = self.classes
        return None if known is None else np.arange(max(2, known.size or len(known.labels)))

    def predict(self, _: Array) -> Array:
        return self.y_pred

    def predict_proba(self, _: Array) -> Array | None:
        return self.scores

    def means(self, cap: float | None) -> Classification | Regression:
        """Return the mean losses that certified the model, on these rows."""
        y, everyone = self.y_true, np.ones(len(self.y_true), dtype=bool)
        data = Dataset(X=y, y=y, classes=self.classes_, target=y, given={})
        fixed = FixedModel(data=data, certified=everyone, responses=Responses(self, y, y))
        if self.classes is None:
            return Regression(fixed, cap, capped=cap is not None)
        return Classification(fixed)

    def members(self, subgroup: Any) -> Array | slice:
        if subgroup is None or self.by is None:
            return slice(None) if subgroup is None else slice(0)
        return self.by.numbers == self._subgroups.get(subgroup, -1)

    @cached_property
    def _subgroups(self) -> dict[Any, int]:
        labels = () if self.by is None else self.by.labels
        return {stored_label(label): number for number, label in enumerate(labels)}

    def fingerprints(self) -> dict[str, bool]:
        """Map a hash without the scores, and one with any, to whether chance could repeat it."""
        # A batch may come again with the scores that it lacked, or with them in another form.
        each = [()] if self.scores is None else [(), tuple(self.scores.T)]
        return dict(map(self._fingerprint, each))

    def _fingerprint(self, scores: tuple[Array, ...]) -> tuple[str, bool]:
        units = np.zeros(len(self.y_true), np.uint64)
        for column in self.y_true, self.y_pred, *scores:
            units = mix(units + (column + 0.0).view(np.uint64) + np.uint64(1))
        if self.groups is not None:
            rows, units = units, np.zeros(self.n_units, np.uint64)
            np.add.at(units, self.groups.numbers, rows)
        kinds, sequence = np.unique(units, return_inverse=True)
        if (self.classes is None or scores) and len(kinds) >= _MANY_NUMBERS:
            units, by_chance = np.sort(units), False
        else:
            by_chance = _disorder(sequence, len(kinds)) < _NOT_BY_CHANCE
        labels = ascii(self.classes and self.classes.labels).encode()
        return hashlib.sha256(labels + units.astype("<u8").tobytes()).hexdigest(), by_chance


def _disorder(sequence: Array, n_kinds: int) -> float:
    """Return the nats that it takes to tell each unit from the one before. Sorted ones take 0."""
    before, after = sequence[:-1], sequence[1:]
    if np.count_nonzero(before != after) < 2 * n_kinds:
        return 0.0
    pairs = np.unique(before * n_kinds + after, return_counts=True)[1]
    return float(entr(pairs).sum() - entr(np.bincount(before)).sum())


def classifier_batch(rows: Outcomes, known: Classes, named: Collection[Any]) -> Batch:
    """Return a batch with its labels as positions. ``named`` are those that have a bound."""
    scores, columns = rows.y_score, {"y_true": rows.y_true, "y_pred": rows.y_pred}
    if scores is not None:
        width = 2 if scores.ndim == 1 else scores.shape[1]
        if known.size not in (None, width):
            raise ValueError(
                f"y_score must have a column for each of the {known.size} classes, as "
                f"predict_proba returns it; got the shape {scores.shape}."
            )
        known = known._replace(size=width)
    seen = {name: distinct_labels(values) for name, values in columns.items()}
    if not known.is_complete:
        known = _with_seen(known, [stored_label(x) for labels in seen.values() for x in labels])
    places = {label: place for place, label in enumerate(known.labels)}
    for name, labels in seen.items():
        found = np.array([places.get(stored_label(label), -1) for label in labels])
        which = label_positions(columns[name], labels, -1)
        columns[name] = found[which]
        if found.min() < 0:
            row = int(np.argmin(columns[name]))
            raise ValueError(
                f"{name} has the label {labels[which[row]]!r} in {row_name(row)}, which is not "
                f"among the classes, {_some(known.labels)}. Give labels in the form that the model "
                "was fitted on. A class that is really new needs a new model and certificate."
            )
    if scores is not None:
        places = _named_columns(rows.score_names, known.labels)
        scores = _by_class(scores, places, known, named)
        if len(places) < len(known.labels):
            _check_order(scores, columns["y_pred"], known.labels)
    return Batch(
        columns["y_true"], columns["y_pred"], known, scores, rows.groups, rows.by, rows.weights
    )


def _with_seen(known: Classes, seen: list[Any]) -> Classes:
    """Take the labels of a batch for classes, unless some cannot both be."""
    labels = list(dict.fromkeys([*known.labels, *seen]))
    spellings: dict[Any, Any] = {}
    for label in labels:
        twin = spellings.setdefault(
            label.strip().casefold() if isinstance(label, str) else label, label
        )
        is_alien = label_family(type(label)) != label_family(type(labels[0]))
        if is_alien or twin != label:
            raise ValueError(
                f"The labels {labels[0] if is_alien else twin!r} and {label!r} seem to be written "
                "in different forms. Give y_true and y_pred in the form that the model was fitted "
                "on. If both are classes, certify it again: a new certificate lists them."
            )
    if known.size is not None and len(labels) > known.size:
        raise ValueError(
            f"The model has {known.size} classes, but with this batch there would be "
            f"{len(labels)}: {_some(labels)}. Give labels in the form that it was fitted on."
        )
    # scikit-learn sorts the classes, and so the columns of their probabilities.
    return known._replace(labels=tuple(sorted(labels)))


def _named_columns(names: list[Any], labels: Sequence[Any]) -> dict[int, int]:
    """Map each class to the column that bears its name, or nothing unless all names are classes."""
    # A CSV file gives its header as text.
    places = {
        form(label): place for form in (str, stored_label) for place, label in enumerate(labels)
    }
    found = [places.get(stored_label(name), -1) for name in names]
    positions = list(range(len(names)))
    # A frame's default names, 0, 1, 2, say nothing of the classes.
    is_default = list(map(str, names)) == list(map(str, positions))
    if -1 in found or (is_default and found != list(range(len(labels)))):
        return {}
    return dict(zip(found, positions, strict=True))


def _check_order(scores: Array, predicted: Array, labels: Sequence[Any]) -> None:
    """Refuse columns that run against the predictions, as they do under no threshold or argmax."""
    called, which, counts = np.unique(predicted, return_inverse=True, return_counts=True)
    means = np.array([np.bincount(which, scores[:, each]) for each in called]) / counts
    leads = means.diagonal() - means
    leads = leads + leads.T
    if leads.min() < -(_ROUNDING if len(labels) == 2 else _NARROW_LEAD):
        one, other = (labels[called[each]] for each in divmod(int(leads.argmin()), len(called)))
        raise ValueError(
            f"y_score favours {other!r} more in the rows predicted as {one!r} than in those "
            f"predicted as {other!r}, so its columns seem to be mixed up. Pass all of "
            f"predict_proba, in the order {_some(labels)}. If the model really is so, pass a data "
            "frame whose columns are named after the classes."
        )


def _by_class(
    scores: Array, places: dict[int, int], known: Classes, named: Collection[Any]
) -> Array:
    if not known.is_complete:
        raise ValueError(
            "This certificate does not list the classes, and this batch does not hold them all, "
            "so y_score cannot be matched with them. Add more rows to it, until it does."
        )
    if scores.ndim == 1:
        if list(named) == [known.labels[0]] or 0 in places:
            raise ValueError(
                f"A single y_score could be the probability of {known.labels[0]!r}, which the "
                f"certificate or the column names, or of {known.labels[1]!r}. Pass both columns of "
                "predict_proba."
            )
        return np.column_stack([1 - scores, scores])
    if len(places) == len(known.labels):
        return scores[:, [places[place] for place in range(len(places))]]
    return scores


def _some(labels: Sequence[Any]) -> str:
    return repr(list(labels[:20])) + (f" and {len(labels) - 20:,} more" if labels[20:] else "")
