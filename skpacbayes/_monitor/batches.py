"""One batch: checked against what the certificate knows, and handed to the table of metrics."""

import hashlib
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr
from scipy.stats import multinomial

from .._core.fixed_model import FixedModel
from .._core.responses import Decision, Predictions
from .._metrics.classification import Classification
from .._metrics.regression import Regression
from .._rows.dataset import Dataset
from .._rows.hashing import mix
from .._rows.labels import distinct_labels, label_family, label_positions
from .._rows.places import row_name
from .._rows.reading.outcomes import by_class, read_scores, read_vector, single_score, some
from .._rows.table import Groups
from .._storage.labels import stored_label
from .._typing import Array

_NOT_BY_CHANCE = 25.0  # nats: two fresh batches are then equal about once in 10¹¹
_MANY_NUMBERS = 10  # two fresh batches do not share so many distinct real numbers, and no other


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
    """Labels are given by their positions among the classes."""

    y_true: Array
    y_pred: Array
    classes: Classes | None = None  # None for a regressor
    scores: Array | None = None
    groups: Groups | None = None
    by: Groups | None = None
    weights: Array | None = None
    decision: Decision | None = None
    as_given: tuple[Array, ...] = ()  # the targets and the predictions, for a user's own loss

    @property
    def n_units(self) -> int:
        return len(self.y_true) if self.groups is None else self.groups.count

    def means(self, cap: float | None) -> Classification | Regression:
        """Return the mean losses that certified the model, on these rows."""
        y, known = self.y_true, self.classes
        classes = None if known is None else np.arange(max(2, known.size or len(known.labels)))
        scores = {} if self.scores is None else {"probabilities": self.scores}
        fixed = FixedModel(
            data=Dataset(X=y, y=y, classes=classes, target=y, given={}),
            certified=np.ones(len(y), dtype=bool),
            responses=Predictions(classes, predictions=self.y_pred, **scores),
        )
        fixed.responses.decision = self.decision
        if known is None:
            return Regression(fixed, cap, capped=cap is not None)
        means = Classification(fixed)
        means.cap = cap
        return means

    def members(self, subgroup: Any) -> Array | slice:
        if subgroup is None or self.by is None:
            return slice(None) if subgroup is None else slice(0)
        return self.by.numbers == self._subgroups.get(subgroup, -1)

    @cached_property
    def _subgroups(self) -> dict[Any, int]:
        labels = () if self.by is None else self.by.labels
        return {stored_label(label): number for number, label in enumerate(labels)}

    def fingerprints(self) -> list[tuple[str, bool]]:
        """Return hashes, each with whether chance could repeat it.

        One is of the units in their order, and the next of them sorted. Two more have the scores
        too, since a batch may come again with scores that it lacked, or with them in another form.
        """
        each = [()] if self.scores is None else [(), tuple(self.scores.T)]
        return [found for scores in each for found in self._fingerprints(scores)]

    def _fingerprints(self, scores: tuple[Array, ...]) -> Iterator[tuple[str, bool]]:
        units = np.zeros(len(self.y_true), np.uint64)
        for column in self.y_true, self.y_pred, *scores:
            units = mix(units + (column + 0.0).view(np.uint64) + np.uint64(1))
        if self.groups is not None:
            rows, units = units, np.zeros(self.n_units, np.uint64)
            np.add.at(units, self.groups.numbers, rows)
        _, sequence, counts = np.unique(units, return_inverse=True, return_counts=True)
        are_numbers = (self.classes is None or scores) and len(counts) >= _MANY_NUMBERS
        # No law of the units makes these counts likelier than their own frequencies do.
        shares = counts / len(units)
        nats = math.inf if are_numbers else -multinomial.logpmf(counts, len(units), shares)
        labels = ascii(self.classes and self.classes.labels).encode()
        for each, surprise in (units, _disorder(sequence, len(counts))), (np.sort(units), nats):
            text = hashlib.sha256(labels + each.astype("<u8").tobytes()).hexdigest()
            yield text, surprise < _NOT_BY_CHANCE


def _disorder(sequence: Array, n_kinds: int) -> float:
    """Return the nats that it takes to tell each unit from the one before. Sorted ones take 0."""
    before, after = sequence[:-1], sequence[1:]
    if np.count_nonzero(before != after) < 2 * n_kinds:
        return 0.0
    pairs = np.unique(before * n_kinds + after, return_counts=True)[1]
    return float(entr(pairs).sum() - entr(np.bincount(before)).sum())


def classifier_batch(given: Mapping[str, Any], known: Classes, named: Collection[Any]) -> Batch:
    """Return a batch with its labels as positions. ``named`` are those that have a bound."""
    columns = {name: read_vector(given, name, numeric=False) for name in ("y_true", "y_pred")}
    scores, as_given = None, tuple(columns.values())
    if "y_score" in given:
        scores = read_scores(given, "y_score", are_probabilities=True).astype(float)
        known = known._replace(size=known.size or (*scores.shape, 2)[1])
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
                f"among the classes, {some(known.labels)}. Give labels in the form that the model "
                "was fitted on. A class that is really new needs a new model and certificate."
            )
    if scores is not None:
        if not known.is_complete:
            raise ValueError(
                "This certificate does not list the classes, and this batch does not hold them "
                "all, so y_score cannot be matched with them. Add more rows to it, until it does."
            )
        if scores.ndim == 1 and known.size == 2 and list(named) == [known.labels[0]]:
            raise single_score("y_score", known.labels)
        header = list(getattr(given["y_score"], "columns", ()))
        scores = by_class("y_score", scores, header, known.labels, columns["y_pred"])
    return Batch(columns["y_true"], columns["y_pred"], known, scores, as_given=as_given)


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
            f"{len(labels)}: {some(labels)}. Give labels in the form that it was fitted on."
        )
    # scikit-learn sorts the classes, and so the columns of their probabilities.
    return known._replace(labels=tuple(sorted(labels)))
