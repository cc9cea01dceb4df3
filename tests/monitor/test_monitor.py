"""What a monitor says, stores and refuses."""

import json
import pickle
import re
from pathlib import Path

import dask.array
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from monitored import WORDS, figures, labelled, numeric, of_classifier, of_regressor

from skpacbayes import Certificate, RiskMonitor
from skpacbayes._certificate.body import amended
from skpacbayes._storage.strict_json import digest
from skpacbayes.plot import MonitorDisplay

FOLDER = Path(__file__).parent
RISK, SCORES = of_classifier(), of_classifier(["recall", "brier"])
WEIGHTED = of_classifier("recall", sample_weight=np.resize([1, 2, 3], 1000), max_weight=3)
ACCURACY, GROUPED = of_classifier("accuracy"), of_classifier(groups=np.arange(1000) // 2)
RANGED = Certificate.from_json((FOLDER.parent / "fixtures/0.2.0/ranged_regressor.json").read_text())
# Format 2 has no list of the classes.
OLD_ACCURACY, OLD_SCORES = (amended(each, _labels=()) for each in (ACCURACY, SCORES))


def drifted(certificate=RISK, n_quiet=20, n_after=6, size=100):
    monitor = RiskMonitor(certificate)
    for seed in range(n_quiet + n_after):
        monitor.update(**labelled(seed, size, 0.1 if seed < n_quiet else 0.3))
    return monitor


@pytest.fixture(scope="module")
def long_monitor():
    return drifted(ACCURACY, 200, 10, size=30)


def test_the_summary_says_which_bound_failed_when_and_by_how_much():
    text = drifted(ACCURACY).summary()
    pattern = (
        r"accuracy was to be at least 0\.8\d+, and batch (\d+) .* about batch 21\..* was (\S+),"
    )
    batch, estimate = re.search(pattern, text).groups()
    since = [labelled(seed, 100, 0.3) for seed in range(20, int(batch))]
    right = np.mean([each["y_true"] == each["y_pred"] for each in since])
    assert text.startswith("ALARM") and 21 <= int(batch) <= 23
    assert float(estimate) == pytest.approx(right, rel=1e-3)


@pytest.mark.parametrize("n_batches", [0, 3])
def test_no_alarm_is_not_called_a_proof(n_batches):
    text = drifted(n_quiet=n_batches, n_after=0).summary()
    assert text.startswith("No alarm") and "does not show that the certificate still holds" in text


def test_an_alarm_stays_raised_when_the_evidence_falls():
    monitor = drifted()
    refuted = monitor.refuted
    monitor.update(**labelled(99, 50_000, error=0.0))
    assert all(track.log_evidence[-1] < 0 for track in monitor._contents.state.tracks)
    assert RiskMonitor.from_json(monitor.to_json()).refuted == refuted != ()


def test_the_order_within_a_batch_changes_nothing():
    certificate, batch = of_regressor(["mae", "rmse"], loss_cap=3), numeric(0, scale=1.2)
    order = np.argsort(-abs(batch["y_true"] - batch["y_pred"]))
    one = RiskMonitor(certificate).update(**batch)
    other = RiskMonitor(certificate).update(**{name: batch[name][order] for name in batch})
    wealth = [[track.log_wealth for track in each._contents.state.tracks] for each in (one, other)]
    assert wealth[0] == wealth[1]


def test_a_long_history_is_pooled_and_still_dates_the_change(long_monitor):
    state = json.loads(long_monitor.to_json())["state"]
    assert len(state["period_ends"]) == 120
    assert state["period_ends"][-20:] == list(range(191, 211))
    assert sum(state["bounds"][0]["counts"]) == state["n_units"] == 210 * 30
    assert abs(state["bounds"][0]["alarm"]["onset"] - 201) <= 2
    batches = [labelled(seed, 30, 0.1 if seed < 200 else 0.3) for seed in range(210)]
    right = np.mean([each["y_true"] == each["y_pred"] for each in batches])
    assert figures(long_monitor) == {"accuracy": pytest.approx(right, rel=1e-3)}


@pytest.mark.parametrize("certificate", [RISK, SCORES])
@pytest.mark.parametrize(
    "again",
    [
        lambda each: RiskMonitor.from_json(each.to_json()),
        lambda each: pickle.loads(pickle.dumps(each)),
    ],
    ids=["json", "pickle"],
)
def test_a_stored_monitor_resumes_exactly(certificate, again):
    whole, resumed = (RiskMonitor(certificate, false_alarm=0.01, tolerance=0.01) for _ in range(2))
    for seed in range(6):
        batch = labelled(seed, error=0.06 * seed)
        whole, resumed = whole.update(**batch), again(resumed).update(**batch)
    assert resumed.alarm
    assert (resumed.to_json(), resumed.summary()) == (whole.to_json(), whole.summary())


def test_a_file_of_format_1_goes_on_as_if_it_had_never_stopped():
    monitor = RiskMonitor.from_json((FOLDER / "released" / "format_1.json").read_bytes())
    fresh = RiskMonitor(monitor.certificate)
    y = np.resize(WORDS, 100)
    for n_wrong in 5, 12, 40:
        predicted = np.concatenate([WORDS[::-1][np.arange(n_wrong) % 2], y[n_wrong:]])
        fresh.update(y, predicted)
    assert not monitor.alarm and monitor.update(y, predicted).alarm
    assert monitor.summary() == fresh.summary()


def test_a_file_that_another_tool_saved_again_is_read():
    text = drifted(n_quiet=2).to_json()
    saved = json.dumps(json.loads(text), sort_keys=True, indent="\t").replace("\n", "\r\n")
    assert RiskMonitor.from_json(saved.encode("utf-16")).summary() == drifted(n_quiet=2).summary()


def resealed(text, change):
    document = json.loads(text)
    del document["digest"]
    change(document)
    return json.dumps({**document, "digest": digest(document)})


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace('"alarm": true', '"alarm": false'), "edited or damaged"),
        (lambda text: text.replace('"tolerance": 0.0', '"tolerance": 0.5'), "edited or damaged"),
        (lambda text: text[:-100], "not valid JSON"),
        (lambda text: "", "it is empty"),
        (lambda text: "monitor.json", "not its name"),
        (lambda text: "{}", '"format" is missing'),
        (lambda text: RISK.to_json(), "it is a certificate"),
        (lambda text: resealed(text, lambda d: d.update(format_version=99)), "Upgrade"),
        (lambda text: resealed(text, lambda d: d["certificate"].update(bound=1)), "fails verify"),
        (lambda text: resealed(text, lambda d: d["state"]["period_ends"].pop()), "do not fit"),
        (lambda text: resealed(text, lambda d: d["state"]["bounds"].reverse()), "cannot"),
    ],
)
def test_a_damaged_file_is_refused(edit, message):
    with pytest.raises(ValueError, match=f"Cannot read this monitor: .*{message}"):
        RiskMonitor.from_json(edit(drifted(n_quiet=0, n_after=2).to_json()))


def test_a_stored_monitor_keeps_to_the_bounds_that_it_began_with():
    text = resealed(RiskMonitor(SCORES).to_json(), lambda d: d["state"]["bounds"].pop())
    assert "Brier score: the release that started" in RiskMonitor.from_json(text).summary()


@pytest.mark.parametrize(
    ("certificate", "y_true", "y_pred", "beside", "message"),
    [
        (RISK, ["no", None], WORDS, {}, r"y_true .* missing value .* row 1"),
        (RISK, WORDS, ["no", np.nan], {}, r"y_pred .* missing value .* row 1"),
        (RISK, ["no", "maybe"], WORDS, {}, r"y_true has the label 'maybe' in row 1"),
        (RISK, WORDS, [0, 1], {}, r"y_pred has the label 0 in row 0"),
        (RISK, WORDS, ["no"], {}, "y_true has 2 rows, and y_pred has 1"),
        (RISK, [], [], {}, "y_true is empty"),
        (RISK, None, WORDS, {}, "y_true must hold a label"),
        (RISK, WORDS, np.eye(2), {}, "y_pred must hold a label"),
        (RISK, WORDS, WORDS, {"groups": [1, 1]}, "about independent rows"),
        (RISK, WORDS, WORDS, {"by": [1, 2]}, "no subgroups"),
        (GROUPED, WORDS, WORDS, {}, "about new groups"),
        (GROUPED, WORDS, WORDS, {"groups": [1, np.nan]}, "groups has a missing label in row 1"),
        (GROUPED, WORDS, WORDS, {"groups": [1]}, "one label for each of the 2 rows"),
        (ACCURACY, [0, 1], [0.2, 0.9], {}, "y_pred must hold a label.*continuous"),
        (ACCURACY, ["no", "maybe"], WORDS, {}, "label 'maybe' in row 1"),
        (ACCURACY, WORDS, WORDS, {"sample_weight": [1, 1]}, "not weighted"),
        (WEIGHTED, WORDS, WORDS, {}, "are weighted"),
        (WEIGHTED, WORDS, WORDS, {"sample_weight": [1, 4]}, "row 1 is 4, outside"),
        (WEIGHTED, WORDS, WORDS, {"sample_weight": [1]}, "each of the 2 rows"),
        (OLD_ACCURACY, WORDS, [0, 1], {}, "different forms"),
        (OLD_ACCURACY, ["No", "yes "], WORDS, {}, "different forms"),
        (OLD_SCORES, ["no", "maybe"], WORDS, {"y_score": [0, 1]}, "has 2 classes"),
        (SCORES, WORDS, WORDS, {"y_score": [0.5, 1.5]}, "from 0 to 1.* row 1"),
        (SCORES, WORDS, WORDS, {"y_score": [np.nan, 1]}, "from 0 to 1.* row 0"),
        (SCORES, WORDS, WORDS, {"y_score": np.eye(3)[:2]}, "each of the 2 classes"),
        (SCORES, WORDS, WORDS, {"y_score": [0.5]}, "y_score has 1"),
        (OLD_SCORES, ["yes"], ["yes"], {"y_score": [0.9]}, "does not list the classes"),
        (RANGED, [0, 2.5], [0, 0], {}, "row 1 is 2.5, outside target_range"),
        (RANGED, [0, 1], [0, np.inf], {}, "y_pred .* infinity in row 1"),
        (RANGED, WORDS, [0, 0], {}, "y_true must hold a number"),
        (RANGED, [0, 1], [0, 1], {"y_score": [0, 1]}, "no meaning for a regressor"),
    ],
)
def test_a_bad_batch_is_named_and_changes_nothing(certificate, y_true, y_pred, beside, message):
    monitor = RiskMonitor(certificate)
    before = monitor.to_json()
    with pytest.raises(ValueError, match=message):
        monitor.update(y_true, y_pred, **beside)
    assert monitor.to_json() == before


@pytest.mark.parametrize(
    "options",
    [{"false_alarm": 0}, {"false_alarm": 5}, {"tolerance": -0.1}],
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        RiskMonitor(RISK, **options)


@pytest.mark.parametrize(
    "convert",
    [list, pd.Series, pd.Categorical, pl.Series, lambda y: dask.array.from_array(y, 64)],
    ids=["list", "series", "categorical", "polars", "dask"],
)
def test_any_container_gives_the_result_of_arrays(convert):
    y, predicted, scores = labelled(0).values()
    expected = RiskMonitor(SCORES).update(y, predicted, y_score=scores).summary()
    monitor = RiskMonitor(SCORES).update(
        convert(y), convert(predicted), y_score=convert(scores[:, 1])
    )
    assert monitor.summary() == expected


def test_columns_of_probabilities_follow_their_names_or_the_order_of_the_classes():
    y, predicted, scores = labelled(0).values()
    expected = figures(RiskMonitor(SCORES).update(y, predicted, y_score=scores))
    frame = pd.DataFrame(scores, columns=WORDS)[["yes", "no"]]
    assert figures(RiskMonitor(SCORES).update(y, predicted, y_score=frame)) == expected
    monitor = RiskMonitor(of_classifier(["recall", "brier"], WORDS[::-1], pos_label="yes"))
    assert figures(monitor.update(y, predicted, y_score=scores[:, ::-1])) == expected
    with pytest.raises(ValueError, match="Pass both columns"):
        monitor.update(y, predicted, y_score=scores[:, 1])


@pytest.mark.parametrize("classes", [[0, 1], [False, True], [1.0, 2.0], [2, 0, 1]], ids=str)
def test_columns_of_probabilities_are_known_by_a_header_of_text(classes):
    certificate = of_classifier("brier", classes)
    y, predicted, scores = labelled(0, classes=classes).values()
    frame = pd.DataFrame(scores, columns=[*map(str, classes)]).iloc[:, ::-1]
    one, other = (RiskMonitor(certificate).update(y, predicted, y_score=s) for s in (scores, frame))
    assert one.summary() == other.summary()


@pytest.mark.parametrize(
    ("classes", "columns"),
    [(WORDS, 0), (WORDS, [1, 0]), ([1, 2, 3], [0, 2, 1]), ([1, 2, 3], [1, 2, 0])],
)
def test_columns_of_probabilities_that_are_mixed_up_raise_no_alarm(classes, columns):
    monitor = RiskMonitor(of_classifier("brier", classes))
    y, predicted, scores = labelled(0, 30, classes=classes).values()
    with pytest.raises(ValueError, match="seem to be mixed up"):
        monitor.update(y, predicted, y_score=scores[:, columns])
    assert monitor.n_batches == 0


def test_scores_may_follow_any_threshold_and_named_ones_are_trusted():
    monitor, chances = RiskMonitor(SCORES), np.linspace(0, 0.2, 11)
    predicted = WORDS[1 * (chances > 0.05)]
    monitor.update(predicted, predicted, y_score=chances)
    frame = pd.DataFrame([[0.4, 0.6], [0.6, 0.4]], columns=WORDS)
    assert monitor.update(WORDS, WORDS, y_score=frame).n_batches == 2
    with pytest.raises(ValueError, match="Pass both columns"):
        monitor.update(["no"], ["no"], y_score=frame[["no"]][:1])


def test_a_batch_is_known_again_whatever_becomes_of_its_scores():
    y, predicted, scores = labelled(0).values()
    with pytest.warns(UserWarning, match="they need y_score"):
        without = RiskMonitor(SCORES).update(y, predicted)
    for monitor in without, RiskMonitor(SCORES).update(y, predicted, y_score=scores.round(3)):
        with pytest.raises(ValueError, match="same as batch 1"):
            RiskMonitor.from_json(monitor.to_json()).update(y, predicted, y_score=scores)
    monitor = RiskMonitor(SCORES).update(WORDS, WORDS, y_score=[0.1, 0.9])
    assert "equalled" not in monitor.update(WORDS, WORDS, y_score=[0.2, 0.9]).summary()
    assert "equalled" in monitor.update(WORDS, WORDS, y_score=[0.2, 0.9]).summary()


def test_classes_are_remembered_once_all_have_been_seen():
    monitor = RiskMonitor.from_json(RiskMonitor(OLD_SCORES).update(**labelled(0)).to_json())
    assert monitor.update(["yes"], ["yes"], y_score=[0.9]).n_batches == 2
    with pytest.raises(ValueError, match="'maybe' in row 0"):
        monitor.update(["maybe"], ["yes"], y_score=[0.9])


@pytest.mark.parametrize(
    "classes",
    [
        [False, True],
        [b"a", b"b"],
        np.array([0, 1], "M8[ns]") + np.timedelta64(1, "D"),
        np.array([1, 2], "m8[D]"),
    ],
    ids=["bool", "bytes", "time", "duration"],
)
def test_labels_of_any_type_survive_storage(classes):
    monitor = RiskMonitor.from_json(RiskMonitor(of_classifier(classes=classes)).to_json())
    assert len(monitor.update(**labelled(0, 500, 0.5, classes)).refuted) == 3


def test_a_shuffled_index_is_refused():
    y = pd.Series(labelled(0)["y_true"])
    with pytest.raises(ValueError, match="y_true and y_pred hold the same labels in another order"):
        RiskMonitor(RISK).update(y, y.sample(frac=1, random_state=0))


def test_the_same_batch_twice_is_refused_even_after_storage():
    batch = labelled(0, 50)
    monitor = RiskMonitor.from_json(RiskMonitor(RISK).update(**batch).to_json())
    with pytest.raises(ValueError, match="same as batch 1"):
        monitor.update(**batch)
    batch, monitor = numeric(0, 12), RiskMonitor(RANGED)
    with pytest.raises(ValueError, match="same as batch 1"):
        monitor.update(**batch).update(**{name: batch[name][::-1] for name in batch})
    assert monitor.n_batches == 1


def test_batches_that_may_be_equal_by_chance_are_counted_and_noted():
    monitor = RiskMonitor(RISK).update(WORDS, WORDS).update(WORDS, WORDS)
    y = np.repeat(WORDS, 500)
    with pytest.warns(UserWarning, match="same as batch 3.* may be chance"):
        monitor.update(y, y).update(y, y)
    assert monitor.n_batches == 4 and "2 batches equalled the one before" in monitor.summary()
    y, groups = np.repeat(np.resize(WORDS, 7), 100), np.arange(700) // 100
    with pytest.warns(UserWarning, match="may be chance"):
        RiskMonitor(GROUPED).update(y, y, groups=groups).update(y, y, groups=groups)


@pytest.mark.slow
def test_labels_stay_text_in_every_view():
    classes = ["$\\bad{$", "<script>\n"]
    monitor = RiskMonitor(of_classifier(classes=classes)).update(**labelled(0, 200, 0.5, classes))
    assert "<script>\\n" in monitor.summary() and "<script>" not in monitor._repr_html_()
    MonitorDisplay.from_monitor(monitor).figure_.canvas.draw()
    plt.close()


def test_the_picture_shows_each_batch_the_bound_and_the_level():
    display = MonitorDisplay.from_monitor(drifted(n_quiet=0, n_after=3))
    left, right = ({line.get_label(): line for line in ax.lines} for ax in display.axes_[0])
    batches = [labelled(seed, 100, 0.3) for seed in range(3)]
    errors = [np.mean(each["y_true"] != each["y_pred"]) for each in batches]
    assert display.axes_.shape == (3, 2)
    assert left["one batch"].get_ydata() == pytest.approx(errors)
    assert left["bound"].get_ydata()[0] == RISK.bound
    assert right["alarm level"].get_ydata()[0] == pytest.approx(40)
    assert np.argmax(right["evidence"].get_ydata() >= 40) == right["alarm"].get_xdata()[0]
    plt.close()


def test_the_picture_fits_given_axes_and_keeps_the_refuted_bounds(long_monitor):
    _, (top, bottom) = plt.subplots(2)
    monitor = RiskMonitor(RISK).update(np.repeat(WORDS, [5000, 50]), ["no"] * 5050)
    display = MonitorDisplay.from_monitor(monitor, max_bounds=1, ax=top)
    assert display.ax_.get_title().startswith("error rate in class yes")
    pooled = MonitorDisplay.from_monitor(long_monitor, ax=bottom).ax_.collections[0]
    assert pooled.get_segments()[0][0, 0] == 0.5
    with pytest.raises(ValueError, match="no batch yet"):
        MonitorDisplay.from_monitor(RiskMonitor(RISK))
    plt.close()


def test_the_state_stops_growing(long_monitor):
    monitor = RiskMonitor.from_json(long_monitor.to_json())
    for seed in range(5):
        monitor.update(**labelled(seed, 10_000))
    assert monitor.to_json().count(",") == long_monitor.to_json().count(",")
