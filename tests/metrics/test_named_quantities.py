"""A bound is about the quantity that its certificate names, or there is none."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

from skpacbayes import RiskMonitor, certify_metrics

rng = np.random.default_rng(0)
Y, BY = rng.integers(2, size=(2, 4000))
# On negative rows it raises false alarms in one subgroup, and answers −1 as often in the other.
UNSURE = np.where((Y == 0) & (rng.random(4000) < 0.3), 2 * BY - 1, Y)
X = np.column_stack([UNSURE, Y])


class Column:
    def __init__(self, column, classes=(0, 1)):
        self.column, self.classes_ = column, np.array(classes)

    def predict(self, X):
        return X[:, self.column]


@pytest.mark.parametrize("name", ["fpr", "fpr_gap", "fpr_ratio", "specificity", "tnr_gap"])
@pytest.mark.parametrize("pos_label", [0, 1])
def test_false_alarms_are_refused_beside_a_prediction_that_is_no_class(name, pos_label):
    row = np.argmax(UNSURE == -1)
    with pytest.raises(ValueError, match=f"model's prediction in row {row} is neither"):
        certify_metrics(Column(0), X, Y, name, by=BY, held_out=True, pos_label=pos_label)


def test_a_rival_is_not_charged_false_alarms_for_them():
    with pytest.raises(ValueError, match="rival's prediction in row"):
        certify_metrics(Column(1), X, Y, "fpr_gain", against=Column(0), held_out=True)


def test_listed_as_a_class_it_is_no_false_alarm():
    model = Column(0, (-1, 0, 1))
    found = certify_metrics(model, X, Y, "fpr_gap", by=BY, held_out=True, pos_label=1)
    assert 0.3 < found.bound("fpr_gap") < 0.36


@pytest.mark.parametrize("pos_label", [0, 1])
@pytest.mark.parametrize("name", ["recall", "precision", "npv", "selection_rate", "f1"])
def test_every_other_rate_takes_it_for_not_predicted(name, pos_label):
    def gap(classes):
        options = {"by": BY, "held_out": True, "pos_label": pos_label}
        return certify_metrics(Column(0, classes), X, Y, f"{name}_gap", **options)

    assert gap((0, 1)).bound(f"{name}_gap") == gap((-1, 0, 1)).bound(f"{name}_gap")


def test_the_monitor_takes_it_for_no_false_alarm_either():
    monitor = RiskMonitor(certify_metrics(Column(1), X, Y, "fpr", held_out=True))
    with pytest.raises(ValueError, match="y_pred has the label -1"):
        monitor.update(Y, UNSURE)


def test_a_group_that_spans_subgroups_is_made_of_its_rows_in_each():
    groups, weights = np.arange(4000) // 8, 1 + np.arange(4000) % 3
    by = np.arange(4000) % 8 <= groups % 7
    predicted = np.where(groups % 7 < 2, 1, Y)
    given = Column(0), predicted[:, None], Y
    options = {"by": by, "groups": groups, "held_out": True}
    within = 1 / np.bincount(groups[by])[groups[by]]
    plain = certify_metrics(*given, "f1", **options)
    weighted = certify_metrics(*given, "accuracy", sample_weight=weights, max_weight=3, **options)
    rows = Y[by], predicted[by]
    assert plain.estimate("f1", True) == pytest.approx(f1_score(*rows, sample_weight=within))
    assert plain.estimate("f1", True) < f1_score(*rows) - 0.05
    assert weighted.estimate("accuracy", True) == pytest.approx(
        accuracy_score(*rows, sample_weight=within * weights[by])
    )
    for found in plain, weighted:
        assert "a group is made of its rows in that subgroup alone" in found.summary()
