"""How subgroups are named, and what a report says of them."""

import numpy as np
import pytest
from metric_cases import FIT, GROUPS, HELD, LABELS, SIDE, X
from sklearn.naive_bayes import GaussianNB

from skpacbayes import certify_metrics

MODEL = GaussianNB().fit(X[FIT], LABELS[FIT])


def held_out(metric="accuracy", y=LABELS[HELD], **options):
    return certify_metrics(MODEL, X[HELD], y, metric, held_out=True, **options)


def test_crossed_columns_are_named_and_found_by_plain_values():
    found = held_out(by=list(zip(SIDE[HELD], X[HELD, 2] > 0, strict=True)))
    assert found.subgroups[0] == "('east', False)"
    rows = (SIDE[HELD] == "east") & (X[HELD, 2] > 0)
    expected = MODEL.score(X[HELD][rows], LABELS[HELD][rows])
    assert found.estimate("accuracy", ("east", True)) == pytest.approx(expected)


def test_a_missing_value_in_a_crossed_column_is_refused():
    age = np.where(np.arange(300) == 7, np.nan, 1.0)
    with pytest.raises(ValueError, match="missing label in row 7"):
        held_out(by=list(zip(SIDE[HELD], age, strict=True)))


def test_groups_that_were_seen_whole_do_not_vouch_for_new_ones():
    line = "No group can have rows in two subgroups"
    assert line in held_out(by=GROUPS[HELD] % 2, groups=GROUPS[HELD]).summary()
    assert line not in held_out(by=GROUPS[HELD] % 2).summary()


def test_the_report_explains_a_balanced_accuracy_that_lacks_a_class():
    found = held_out("balanced_accuracy", by=LABELS[HELD])
    assert found.bound("balanced_accuracy", 1) < found.estimate("balanced_accuracy", 1) / 2
    assert "gives that class a score of 0" in " ".join(found.summary().split())
    assert "gives that class" not in held_out("balanced_accuracy", by=SIDE[HELD]).summary()


def test_labels_as_text_are_not_scored_against_numbers():
    with pytest.raises(ValueError, match="the form that the model was fitted on"):
        held_out(y=LABELS[HELD].astype(str))
