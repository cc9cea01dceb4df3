"""The mean losses of a classifier that is a point mass."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from .._core.assumptions import KNOWN_LABELS
from .._core.calibration import Miscalibration
from .._core.caps import CAP
from .._core.cells import THRESHOLD, UNSURE
from .._core.claims import Charges, Claim
from .._core.draws import values_of
from .._core.fixed_model import FixedModel, Scope
from .._core.ladders import cap_ladder, cap_rung
from .._core.means import Loss, Mean, error_rate_claim
from .._core.pairs import Imprecision, Misranked
from .._rows.columns import checked, evaluated_now, persisted, rowwise, summed
from .._rows.labels import distinct_labels, label_family, label_positions, plain_labels
from .._rows.places import row_name
from .._rows.table import Table
from .._storage.labels import stored_label
from .._typing import Array, Column
from .bounded_loss import BoundedLoss, unchecked_losses
from .metric import Means, Metric, Trend

# The four kinds of row, for one class: whether a row is of it, and whether it is predicted.
TP, FN, FP, TN = (True, True), (True, False), (False, True), (False, False)
Kinds: TypeAlias = tuple[tuple[bool, bool], ...]


class Rate(NamedTuple):
    """The share of failures, among the rows that are failures or successes."""

    name: str
    failures: Kinds
    successes: Kinds

    def losses(self, position: int, labels: Array, y: Array) -> Array:
        """An unsure label is never a success, and fails wherever some prediction would."""
        table = np.full((2, 3), np.nan)
        for own, called in self.successes:
            table[int(own), int(called)] = 0
        for own, called in self.failures:
            table[int(own), [int(called), 2]] = 1
        return table[(y == position).astype(np.intp), (labels == position) + 2 * (labels == UNSURE)]

    def counted(self) -> "Rate | None":
        """Return the share of all rows that count, unless the labels alone decide that."""
        kinds = self.failures + self.successes
        if all((own, not called) in kinds for own, called in kinds):
            return None
        others = tuple(kind for kind in (TP, FN, FP, TN) if kind not in kinds)
        return Rate(f"rows that count for {self.name}", kinds, others)

    def trend(self, *, is_score: bool) -> Trend:
        """Return how the rate moves with a threshold. A lower one calls more rows."""
        is_called, *others = {called for _, called in self.failures}
        if others:
            return Trend()
        return Trend(
            "high" if is_called else "low",
            "recall" if is_called else "specificity",
            is_monotone=self.counted() is None,
            of_positives=_OF_POSITIVES.get(self[1:]),
            turning=lambda level: level if is_called == is_score else 1 - level,
        )


_OF_POSITIVES: dict[tuple[Kinds, Kinds], bool] = {((FN,), (TP,)): True, ((FP,), (TN,)): False}
MISSES = Rate("misses", failures=(FN,), successes=(TP,))
WRONG_CALLS = Rate("wrong predictions", failures=(FP,), successes=(TP,))


class Classification(Means):
    """The targets are positions among the model's classes. One more stands for any other label."""

    cap: float | None = None  # on the log loss, if a certificate has settled it
    _who = "model"
    _has_more_classes = False  # as a rival may

    def __init__(self, fixed: FixedModel, pos_label: Any = None, classes: Any = None) -> None:
        data, known = fixed.data, fixed.responses.classes if classes is None else classes
        self.classes = np.asarray(data.classes if known is None else known)
        self.labels = tuple(plain_labels(self.classes))
        places = label_positions(data.classes, self.labels, len(self.labels))
        self.unknown = plain_labels(np.asarray(data.classes)[places == len(self.labels)])
        self.codes = persisted(rowwise(places.take, data.target))
        super().__init__(fixed, self.codes)
        if known is None:
            self.assumptions = self.assumptions | KNOWN_LABELS
        is_exact = fixed.responses.finds_outliers
        if self.unknown and (is_exact or not _alike(self.unknown[0], self.labels[0])):
            raise ValueError(
                f"y has labels such as {self.unknown[0]!r}, but the model's classes are "
                f"{list(self.labels)}. Give y in the form that the model was fitted on, and "
                "predicts."
            )
        self._asked = self._positions_asked_for(pos_label)
        self.rates: dict[Mean, tuple[Rate, int]] = {}
        self._peers = [self]  # the models whose log losses share a cap

    def positions(self, metric: Metric) -> Sequence[int | None]:
        if metric.of_one_class and metric.reads == "decisions":
            return range(len(self.labels))  # a set has no positive class
        is_whole = metric.is_symmetric and len(self.labels) == 2
        return self._asked if metric.of_one_class and not is_whole else [None]

    @cached_property
    def predicted(self) -> Column:
        """The position of each prediction. One that is no class is wrong, unless y has it too."""
        predictions, size = self.fixed.responses.predictions, len(self.labels)
        found = label_positions(predictions, self.labels, size + 1)
        if not summed(lambda found: int((found < size).sum()), found):
            first = distinct_labels(predictions)[0]
            if self.fixed.responses.classes is not None or not _alike(first, self.labels[0]):
                whose = "its" if self._who == "model" else "the model's"
                raise ValueError(
                    f"The {self._who} predicts labels such as {first!r}, and none of {whose} "
                    f"classes, {list(self.labels)}. Make predict return the classes, in the type "
                    "of y."
                )
        if not self.unknown:
            return found
        # A rival may know a class that the model lacks.
        own, true = (label_positions(x, self.unknown, -1) for x in (predictions, self.fixed.data.y))
        return persisted(rowwise(lambda at, a, b: at - ((a == b) & (b >= 0)), found, own, true))

    @cached_property
    def sure(self) -> Column:
        """Each prediction that no rounding, calibration or threshold in its cell can change."""
        fixed = self.fixed
        if fixed.cell is None:
            return fixed.scorer.sure_labels(self.predicted)
        cell, limits = fixed.cell, fixed.scorer.score_limits(on_probability=fixed.on_probability)
        return persisted(rowwise(lambda limits: cell.sure_labels(*limits.T), limits))

    @cached_property
    def errors(self) -> Mean:
        return self._of_labels("errors", np.not_equal, _surely_wrong)

    def rate(self, rate: Rate, position: int) -> Mean:
        self._need_known_labels()
        is_binary = len(self.labels) == 2 and not self._has_more_classes
        if is_binary and (rate.failures, rate.successes) == ((FP,), (TN,)):
            check = partial(_refuse_third_answer, self._who, self.labels)
            self.once("two answers", lambda: checked(check, self.predicted))
            rate, position = MISSES, 1 - position  # so that they share one bound
        name, loss = f"{rate.name} of class {self.labels[position]}", partial(rate.losses, position)
        opposite = partial(Rate(name, rate.successes, rate.failures).losses, position)
        make = partial(self._of_labels, name, loss, lambda labels, y: 1 - opposite(labels, y))
        mean = self.once((rate, position), make)
        self.rates[mean] = rate, position
        return mean

    def counted(self, mean: Mean) -> Mean | None:
        if mean not in self.rates:
            return None
        rate, position = self.rates[mean]
        return self.rate(share, position) if (share := rate.counted()) else None

    def misranked(self, position: int | None) -> Mean:
        position = 1 if position is None else position
        scores, name = self._scores(position), f"misranked pairs of class {self.labels[position]}"
        made = partial(Misranked, name, scores, charges=self.fixed.calibration, position=position)
        return self.once((Misranked, position), made)

    def imprecision(self, position: int) -> Mean:
        name = f"wrong predictions at the scores of class {self.labels[position]}"
        scores = self._scores(position)
        return Imprecision(name, scores, charges=self.fixed.calibration, position=position)

    @cached_property
    def brier(self) -> Mean:
        """As in scikit-learn, two classes count once."""
        is_binary = len(self.labels) == 2

        def losses(chances: Array, codes: Array) -> Array:
            if is_binary:
                return np.square(chances[:, 1].astype(float) - codes)
            errors = chances.astype(float)
            errors[np.arange(len(codes)), codes] -= 1
            return np.minimum(np.square(errors).sum(axis=1), 2.0)

        column, paid = rowwise(losses, self._probabilities, self.codes), self.fixed.calibration
        ceiling = 1.0 if is_binary else 2.0
        return Mean("brier_score", column, ceiling=ceiling, charges=paid, is_rate=is_binary)

    @cached_property
    def forecasts(self) -> tuple[Column, Column]:
        """The probability of the second of two classes, or of the top label; and if it was so."""
        is_binary, chances = len(self.labels) == 2, self._probabilities
        said = rowwise(lambda p: (p[:, 1] if is_binary else p.max(axis=1)).astype(float), chances)
        outcomes = rowwise(
            lambda p, y: 1.0 * (y == (1 if is_binary else p.argmax(axis=1))), chances, self.codes
        )
        return persisted(said), persisted(outcomes)

    def miscalibration(self) -> Mean:
        (chances, outcomes), paid = self.forecasts, self.fixed.calibration
        return Miscalibration("calibration_error", chances, charges=paid, outcomes=outcomes)

    def confusion(self, rows: Table) -> tuple[tuple[int, ...], ...]:
        """Count some rows by class, and by prediction. The last of each is any other label."""
        size = len(self.labels) + 1
        counts = rows.with_column(self.predicted).reduce(
            lambda c: np.bincount(c.y * size + np.minimum(c.X[:, 0], size - 1), None, size**2)
        )
        return tuple(map(tuple, counts.reshape(size, size).tolist()))

    def log_loss(self) -> Mean:
        """Its cap reaches the certified losses, but is at most where scikit-learn clips."""
        cap, charges = (self.cap, {}) if self.cap else self._log_loss_cap()
        losses, charges = self._log_losses[0], {**self.fixed.calibration, **charges}
        return Mean("log_loss", losses, lambda each, _: np.minimum(each, cap), cap, charges)

    def _log_loss_cap(self) -> tuple[float, Charges]:
        rows = self.fixed.certified
        columns, clips = zip(*(peer._log_losses for peer in self._peers), strict=True)
        largest = max(
            summed(lambda each, rows: each[rows].max(initial=1e-6), column, rows, combine=max)
            for column in columns
        )
        # The least of m calibrated probabilities is about 1/m. With groups, only m is fixed.
        ladder = cap_ladder(1 + math.log(self.table.where(rows).n_units), rough=True)
        rung = cap_rung(ladder, float(largest) * (1 + 1e-9))
        return min(ladder.value(rung), max(clips)), {CAP: ladder.charge(rung)}

    def own(self, loss: BoundedLoss) -> Mean:
        classes, y = self.classes, self.fixed.data.y

        def extreme(pick: Any, y: Array, observed: Array, sure: Array) -> Array:
            losses, rows = observed.copy(), np.flatnonzero(sure == UNSURE)
            for position in range(len(classes)) if len(rows) else ():
                other = unchecked_losses(loss, y[rows], classes[np.full(len(rows), position)])
                losses[rows] = pick(losses[rows], np.fmin(np.maximum(other, 0), loss.maximum))
            return losses

        _ = self.predicted  # which checks the predictions
        observed = evaluated_now(rowwise(loss.values, y, self.fixed.responses.predictions))
        worst, best = (partial(extreme, pick) for pick in (np.maximum, np.minimum))
        given, top = (y, observed, self.sure), loss.maximum
        mean = Mean(loss.name, rowwise(worst, *given), ceiling=top, is_rate=top == 1)
        mean = replace(mean, charges=self.label_charges, observed=observed)
        return replace(mean, at_best=lambda: replace(mean, column=rowwise(best, *given)))

    @property
    def label_charges(self) -> Charges:
        cell = self.fixed.cell
        return {} if cell is None else {**self.fixed.calibration, THRESHOLD: cell.charge}

    def unknown_claims(self, scope: Scope) -> tuple[Claim, ...]:
        """Count the units of each label that the model lacks. A bound of 1 takes no share of δ."""
        if not self.unknown:
            return ()
        given = plain_labels(self.fixed.data.classes)
        counts = scope.certified_of(self.fixed.data.table).reduce_units(
            lambda chunk: np.ones(len(chunk.y)),
            lambda units: np.bincount(units.by_class(len(given))[1], minlength=len(given)),
        )
        each = dict(zip(given, counts, strict=True))
        return tuple(error_rate_claim(np.array([0, each[x]]), 0.0, {}) for x in self.unknown)

    def shares(self, rows: Table) -> Array:
        """Return each class's share of some rows, above its share of their predictions."""
        size = len(self.labels)

        def count(labels: Column) -> Array:
            table = rows.with_target(values_of(rows, labels)).with_column(self.weights)
            totals = table.reduce(lambda c: np.bincount(c.y, c.X[:, 0] * c.weight, size + 2))
            return np.divide(totals[:size], totals.sum() or 1)

        # No metric of scores reads the second row.
        called = self.predicted if self.fixed.responses.has("predictions") else self.codes
        return self.once(rows, lambda: np.array([count(self.codes), count(called)]))

    def shuffled(self, rate: Rate, rows: Table, position: int) -> float | None:
        """Return the rate that the model's own predictions would have, if they were shuffled."""
        share, called = self.shares(rows)[:, position]
        kinds = *rate.failures, *rate.successes
        # Where all that count are alike in one respect, the other alone decides.
        by_label, by_call = (len({kind[i] for kind in kinds}) > 1 for i in (0, 1))
        chances = [
            ((share if own else 1 - share) if by_label else 1)
            * ((called if call else 1 - called) if by_call else 1)
            for own, call in kinds
        ]
        return sum(chances[: len(rate.failures)]) / sum(chances) if any(chances) else None

    def best_constant(self, loss: BoundedLoss, rows: Table) -> float | None:
        shares, classes = self.shares(rows)[0], self.classes
        if not math.isclose(shares.sum(), 1):
            return None  # some rows have a label that the model lacks, or none has any weight
        y, shares = classes[shares > 0], shares[shares > 0]
        constants = (classes[np.full(len(y), each)] for each in range(len(classes)))
        return min(float(unchecked_losses(loss, y, each) @ shares) for each in constants)

    def _joined_by(self, fixed: FixedModel) -> Self:
        other = type(self)(fixed, classes=self.classes)
        self._peers = other._peers = [self, other]
        other._who = "rival"
        if fixed.responses.classes is not None:
            theirs = plain_labels(fixed.responses.classes)
            other._has_more_classes = any(label not in self.labels for label in theirs)
            is_foreign = any(label not in (*self.labels, *self.unknown) for label in theirs)
            # Such as −1 and 1 for 0 and 1: right answers would count against the rival.
            if is_foreign and any(label not in theirs for label in self.labels):
                raise ValueError(
                    f"The rival's classes are {theirs}, and the model's are {list(self.labels)}, "
                    "so it seems to code the labels in another way. Make its classes_ and its "
                    "predict use those of y."
                )
        return other

    def _scores(self, position: int) -> Column:
        """Return the scores that should be high for a class."""
        scorer, column = self.fixed.scorer, self._score_columns[position]
        if len(self.labels) == 2:
            return scorer.binary_scores if column else rowwise(np.negative, scorer.binary_scores)
        if scorer.has("class_scores"):
            return rowwise(lambda each: each[:, column], scorer.column("class_scores"))
        return rowwise(lambda each: each[:, position], self._probabilities)

    @cached_property
    def _log_losses(self) -> tuple[Column, float]:
        """Each row's, and the largest that scikit-learn's clipping allows."""
        chances = self._probabilities
        least = summed(lambda values: float(np.finfo(values.dtype).eps), chances, combine=min)

        def losses(chances: Array, codes: Array) -> Array:
            return -np.log(np.clip(chances[np.arange(len(codes)), codes].astype(float), least, 1))

        return rowwise(losses, chances, self.codes), -math.log(least)

    @cached_property
    def _probabilities(self) -> Column:
        order = self._score_columns
        if self._who == "rival" and not self.fixed.scorer.has("probabilities"):
            raise ValueError("That gain needs predict_proba, which the rival does not have.")
        chances, size = self.fixed.scorer.probabilities, len(self.labels)
        if summed(lambda each: each.shape[1] != size, chances):
            raise ValueError(f"predict_proba must give each row {size} probabilities, from 0 to 1.")
        return chances if order == sorted(order) else rowwise(lambda each: each[:, order], chances)

    def _of_labels(self, name: str, worst: Loss, best: Loss) -> Mean:
        charges, seen = self.label_charges, self.predicted
        mean = Mean(name, self.sure, worst, 1.0, charges, is_rate=True, observed=seen)
        return replace(mean, at_best=partial(replace, mean, loss=best))

    def _positions_asked_for(self, pos_label: Any) -> list[int]:
        if pos_label is None:
            return [1] if len(self.labels) == 2 else list(range(len(self.labels)))
        stored = [stored_label(label) for label in self.labels]
        if stored_label(pos_label) not in stored:
            raise ValueError(
                f"pos_label={pos_label!r} is not among the classes, {list(self.labels)}."
            )
        return [stored.index(stored_label(pos_label))]

    @cached_property
    def _score_columns(self) -> list[int]:
        """The column of each class among the scores. A rival's may be in another order."""
        self._need_known_labels()
        known = self.fixed.responses.classes
        own = self.labels if known is None else plain_labels(known)
        if set(own) != set(self.labels):
            raise ValueError(
                f"The rival's classes are {own}, and the model's are {list(self.labels)}. Their "
                "scores can be compared only if those are the same."
            )
        return [own.index(label) for label in self.labels]

    def _need_known_labels(self) -> None:
        if len(self.labels) < 2:
            raise ValueError(
                "The model knows one class, so only accuracy or a BoundedLoss applies."
            )
        if self.unknown:
            checked(partial(_refuse_unknown, self.labels), self.fixed.data.y, self.codes)
        self.assumptions = self.assumptions | KNOWN_LABELS


def _surely_wrong(labels: Array, y: Array) -> Array:
    return np.logical_and(labels != y, labels != UNSURE)


def _alike(label: object, other: object) -> bool:
    return label_family(type(label)) == label_family(type(other))


def _refuse_third_answer(who: str, labels: tuple[Any, ...], predicted: Array) -> None:
    if predicted.max() >= len(labels):
        raise ValueError(
            f"The {who}'s prediction in {row_name(int(np.argmax(predicted)))} is neither of the "
            f"classes, {list(labels)}, so the specificity and the false positive rate have two "
            "readings. Map it to a class, or list it as a third class, which is then no positive."
        )


def _refuse_unknown(labels: tuple[Any, ...], y: Array, codes: Array) -> None:
    if codes.max() >= len(labels):
        row = int(np.argmax(codes))
        raise ValueError(
            f"y has the label {plain_labels(y)[row]!r} in {row_name(row)}, which is not among "
            f"the model's classes, {list(labels)}. Only accuracy and a BoundedLoss have a meaning "
            "then."
        )
