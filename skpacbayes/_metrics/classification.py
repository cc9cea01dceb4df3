"""The metrics of a classifier that is a point mass."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import entr

from .._certificate.labels import plain_labels
from .._certificate.result import KNOWN_LABELS
from .._compose.held_out_claims import label_positions
from .._compose.wrappers import CAP, THRESHOLD, threshold_cell
from .._core.claims import Claim
from .._core.tails import error_rate_claim, tail_claim
from .._rows.dask.pieces import checked, rowwise
from .._rows.dask.tasks import row_name
from .._rows.reading.classes import model_classes
from .._rows.table import Chunk, Table
from .._typing import Array
from . import outputs
from .bounded_loss import BoundedLoss
from .formulas import FORMULAS
from .names import OF_ONE_CLASS, Metric, name_of
from .plans import Evidence, Mean, Plan
from .ranking import misranked, ranking_claim
from .scope import RowLosses, Scope, loss_counts, mean_loss
from .shipped import Shipped
from .subgroups import stored_label

ERRORS, MISSES, FALSE_ALARMS = "errors", "misses", "false alarms"
WRONG_CALLS, JACCARD, MISRANKED = "wrong predictions", "Jaccard errors", "misranked pairs"
OWN_LOSS = "own loss"
FLOOR = "one minus the mean"


class PointClassifier(Evidence):
    """The table's columns are the labels, the sure labels, and any scores and losses."""

    def __init__(self, shipped: Shipped, metrics: list[Metric], pos_label: Any) -> None:
        self.classes = classes = model_classes(shipped.model, shipped.y)
        self.shipped, self.certified_rows = shipped, shipped.certified_rows
        predictions = shipped.predictions()
        self.labels = tuple(plain_labels(self.classes))
        self.about = _classes_asked_for(self.labels, pos_label, metrics)
        n_classes = len(self.labels)
        self.codes = label_positions(shipped.y, self.labels, n_classes)
        checked(partial(_check_label_type, self.labels), shipped.y)
        if any(isinstance(metric, str) and metric != "accuracy" for metric in metrics):
            checked(partial(_check_labels, self.labels), shipped.y, self.codes)
            self.assumptions = (KNOWN_LABELS,)
        self.cell = shipped.threshold and threshold_cell(shipped.threshold, shipped.estimator)
        predicted = label_positions(predictions, self.labels, n_classes + 1)
        sure = outputs.sure_labels(shipped, predicted, self.cell)
        columns: dict[Any, Array] = {"predicted": predicted, "sure": sure}
        self.ceilings: dict[str, float] = {}
        self.own_losses = {each.name: each for each in metrics if isinstance(each, BoundedLoss)}
        for name, loss in self.own_losses.items():
            own = columns[name, "predicted"] = rowwise(loss.values, shipped.y, predictions)
            worst = partial(outputs.worst_losses, loss, classes)
            columns[name, "sure"] = rowwise(worst, shipped.y, own, sure)
        columns |= self._scores_and_losses([name_of(metric) for metric in metrics])
        self.columns = {name: column for column, name in enumerate(columns)}
        self.table = outputs.stacked(list(columns.values()), self.codes, shipped)

    def plans(self, metric: Metric) -> list[Plan]:
        if isinstance(metric, BoundedLoss):
            return [Plan(metric.name, "itself", (Mean(OWN_LOSS, metric.name),))]
        if metric == "accuracy":
            return [Plan(metric, FLOOR, (Mean(ERRORS),))]
        if metric == "balanced_accuracy":
            return [Plan(metric, FLOOR, tuple(Mean(MISSES, c) for c in range(len(self.labels))))]
        if metric == "roc_auc" and len(self.labels) == 2:
            return [Plan(metric, FLOOR, (Mean(MISRANKED, 1),))]
        if metric in OF_ONE_CLASS:
            return [self._plan_for_class(metric, position) for position in self.about]
        cap = self.ceilings[metric] if metric == "log_loss" else None
        return [Plan(metric, "itself", (Mean(metric),), cap=cap)]

    def claim(self, mean: Mean, scope: Scope) -> Claim:
        on_scores = mean.kind == MISRANKED or mean.kind in self.ceilings
        kl, charges = self.shipped.cost(calibrated=on_scores or self.cell is not None)
        if mean.kind == MISRANKED:
            return ranking_claim(*self._misranked(mean, scope.certified), kl, charges)
        if self.cell is not None and not on_scores:
            charges[THRESHOLD] = self.cell.charge
        if mean.kind == "log_loss":
            charges[CAP] = self.cap_charge
        is_own = mean.kind == OWN_LOSS
        ceiling = self.own_losses[mean.of].ceiling if is_own else self.ceilings.get(mean.kind, 1.0)
        counts = loss_counts(scope.certified, self._losses(mean, "sure"), ceiling)
        if ceiling == 1:
            return error_rate_claim(counts, kl, charges)
        return tail_claim(counts, ceiling, kl, charges)

    def estimate_guess(self, plan: Plan, table: Table) -> tuple[float | None, float | None]:
        if plan.position is not None:
            plan = PointClassifier._plan_for_class(self, plan.metric, plan.position)
        found = (
            self._misranked(mean, table)[0]
            if mean.kind == MISRANKED
            else mean_loss(table, self._losses(mean, "predicted"))
            for mean in plan.means
        )
        values = [value for value in found if value is not None]
        estimate = FORMULAS[plan.formula](*values) if values else None
        return estimate, self._guess(plan, table)

    def _plan_for_class(self, metric: str, position: int) -> Plan:
        kinds = {"precision": WRONG_CALLS, "recall": MISSES, "f1": JACCARD, "roc_auc": MISRANKED}
        mean = Mean(kinds.get(metric, FALSE_ALARMS), position)
        if metric == "specificity" and len(self.labels) == 2:
            mean = Mean(MISSES, 1 - position)
        return Plan(metric, "f1 from jaccard" if metric == "f1" else FLOOR, (mean,), position)

    def _scores_and_losses(self, names: list[str]) -> dict[Any, Array]:
        columns: dict[Any, Array] = {}
        if "roc_auc" in names and len(self.labels) == 2:
            columns[MISRANKED, 1] = outputs.binary_scores(self.shipped)
            names = [name for name in names if name != "roc_auc"]
        names = [name for name in names if name in ("roc_auc", "brier_score", "log_loss")]
        if not names:
            return columns
        chances = outputs.probabilities(self.shipped, names[0], len(self.labels))
        if "roc_auc" in names:
            columns |= {(MISRANKED, c): outputs.class_chances(chances, c) for c in self.about}
        if "brier_score" in names:
            losses = outputs.brier_losses(chances, self.codes, len(self.labels))
            columns["brier_score"], self.ceilings["brier_score"] = losses
        if "log_loss" in names:
            capped = outputs.log_losses(chances, self.codes, self.shipped)
            columns["log_loss"], self.ceilings["log_loss"], self.cap_charge = capped
        return columns

    def _misranked(self, mean: Mean, table: Table) -> tuple[float | None, int]:
        return misranked(table, self.columns[mean], mean.of)

    def _losses(self, mean: Mean, labels: str) -> RowLosses:
        if mean.kind == OWN_LOSS or mean.kind in self.ceilings:
            column = self.columns[(mean.of, labels) if mean.kind == OWN_LOSS else mean.kind]
            return lambda chunk: chunk.X[:, column]
        column = self.columns[labels]
        return lambda chunk: _failures(mean, chunk.X[:, column], chunk.y)

    def _guess(self, plan: Plan, table: Table) -> float | None:
        size, predicted = len(self.labels), self.columns["predicted"]
        if plan.metric in self.own_losses:
            return self._best_constant(self.own_losses[plan.metric], table)

        def count(chunk: Chunk) -> Array:
            both = chunk.y, chunk.X[:, predicted].astype(np.intp)
            return np.array([np.bincount(each, chunk.weight, size + 2)[:size] for each in both])

        shares, calls = table.reduce(count) / table.n_units
        share, called = shares[plan.position or 0], calls[plan.position or 0]
        guesses = {
            "accuracy": shares.max(),
            "balanced_accuracy": 1 / max(1, int(np.count_nonzero(shares))),
            "precision": share,
            "recall": called,
            "specificity": 1 - called,
            "f1": 2 * share / (1 + share),
            "roc_auc": 0.5,
            "brier_score": (1 - shares @ shares) / (2 if size == 2 else 1),
            "log_loss": entr(shares).sum(),
        }
        return float(guesses[plan.metric])

    def _best_constant(self, loss: BoundedLoss, table: Table) -> float | None:
        classes = self.classes
        if table.reduce_targets(lambda codes, _: codes.max(), max) >= len(classes):
            return None

        def totals(codes: Array, weight: Array) -> Array:
            y = classes[codes]
            constants = (classes[np.full(len(y), each)] for each in range(len(classes)))
            return np.array([loss._unchecked(y, each) @ weight for each in constants])

        return min(table.reduce_targets(totals).tolist()) / table.n_units


def _failures(mean: Mean, labels: Array, y: Array) -> Array:
    """Return 1 for a failure, 0 for a success and NaN for a row that does not count.

    An unsure label is never a success, and is a failure wherever some prediction would be.
    """
    if mean.kind == ERRORS:
        return (labels != y).astype(float)
    own, called = y == mean.of, labels == mean.of
    miss, alarm = own & ~called, ~own & (called | (labels == outputs.UNSURE))
    failure, counts = {
        MISSES: (miss, own),
        FALSE_ALARMS: (alarm, ~own),
        WRONG_CALLS: (alarm, alarm | called),
        JACCARD: (miss | alarm, own | alarm),
    }[mean.kind]
    return np.where(counts, failure, np.nan)


def _classes_asked_for(labels: tuple[Any, ...], pos_label: Any, metrics: list[Metric]) -> list[int]:
    if pos_label is None:
        return [1] if len(labels) == 2 else list(range(len(labels)))
    # With two classes, either has the same area under its ROC curve.
    if not any(metric in OF_ONE_CLASS for metric in metrics):
        raise ValueError(
            f"pos_label would be ignored: only {', '.join(OF_ONE_CLASS)} are about one class."
        )
    stored = [stored_label(label) for label in labels]
    if stored_label(pos_label) not in stored:
        raise ValueError(f"pos_label={pos_label!r} is not among the classes, {list(labels)}.")
    return [stored.index(stored_label(pos_label))]


def _check_label_type(labels: tuple[Any, ...], y: Array) -> None:
    (first,) = plain_labels(y[:1])
    if isinstance(first, str) != isinstance(labels[0], str):
        raise ValueError(
            f"y has labels such as {first!r}, but the model's classes are {list(labels)}. Give y "
            "in the form that the model was fitted on."
        )


def _check_labels(labels: tuple[Any, ...], y: Array, codes: Array) -> None:
    if len(labels) < 2:
        raise ValueError("The model knows one class, so only accuracy or a BoundedLoss applies.")
    if codes.max() >= len(labels):
        row = int(np.argmax(codes))
        raise ValueError(
            f"y has the label {plain_labels(y)[row]!r} in {row_name(row)}, which is not among "
            f"the model's classes, {list(labels)}. Only accuracy and a BoundedLoss have a meaning "
            "then."
        )
