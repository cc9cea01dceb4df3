"""The pictures of metrics and thresholds show what certify_metrics gives."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pickled import private_names
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

from skpacbayes import (
    BoundedLoss,
    MetricsCertificate,
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    UncertifiableError,
    VacuousBoundWarning,
    certify_metrics,
)
from skpacbayes._printing import cap_text
from skpacbayes.plot import MetricsDisplay, ThresholdDisplay

pytest.importorskip("matplotlib").use("agg")
plt = pytest.importorskip("matplotlib.pyplot")

X, Y = load_breast_cancer(return_X_y=True)
FLOOR, CEILING = "floor: at least this", "ceiling: at most this"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def model():
    return PACBayesLogisticClassifier(split_prior=True).fit(X, Y)


def drawn(ax):
    return {line.get_label(): line.get_xdata() for line in ax.lines}


def names(ax):
    return [tick.label1.get_text() for tick in ax.yaxis.get_major_ticks()]


def notes(ax):
    return [text.get_text() for text in ax.texts]


def moved(model, threshold, **options):
    wrapper = FixedThresholdClassifier(FrozenEstimator(model), threshold=threshold, **options)
    return wrapper.fit(X, Y)


def test_each_subgroup_shows_its_own_bound_and_estimate(model):
    by = pd.Categorical(np.where(X[:, 1] > 19, "a", "b"), categories=["a", "b", "none"])
    found = certify_metrics(model, X, Y, ["recall", "log_loss"], by=by)
    display = MetricsDisplay.from_certificate(found)
    for ax, metric, kind, sign in zip(
        display.axes_, found.metrics, (FLOOR, CEILING), (1, -1), strict=True
    ):
        bounds = [found.bound(metric, each) for each in (None, "a", "b")]
        estimates = [found.estimate(metric, each) for each in (None, "a", "b", "none")]
        np.testing.assert_equal(drawn(ax), {kind: [*bounds, np.nan], "estimate": estimates})
        assert names(ax) == ["all rows", "a", "b", "none"]
        assert notes(ax)[3] == "no rows"
        for note, bound in zip(notes(ax), bounds, strict=False):
            assert note[0] == ("≥" if kind == FLOOR else "≤")
            assert 0 <= sign * (bound - float(note[1:])) < 1e-3
    assert "capped at" in display.axes_[1].get_title()


def test_only_metrics_in_one_unit_share_an_axis():
    y = X[:, 0]
    regressor = PACBayesLinearRegressor(split_prior=True, prior_variance=1).fit(X[:, 2:6], y)
    metrics = ["mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "r2"]
    found = certify_metrics(regressor, X[:, 2:6], y, metrics)
    axes = MetricsDisplay.from_certificate(found).axes_
    assert [len(names(ax)) for ax in axes] == [2, 1, 1]
    assert list(drawn(axes[0])[CEILING]) == [found.bound(metrics[0]), found.bound(metrics[2])]
    assert len({ax.get_xlim() for ax in axes}) == 3
    assert all(cap_text(found.loss_cap) in name for ax in axes for name in names(ax))


def test_a_trivial_bound_has_no_triangle(model):
    with pytest.warns(VacuousBoundWarning):
        found = certify_metrics(moved(model, 2.0), X, Y, "recall")
    ax = MetricsDisplay.from_certificate(found).ax_
    assert (notes(ax), list(drawn(ax))) == (["says nothing"], ["estimate"])


def test_of_many_classes_the_weakest_are_drawn():
    data = make_blobs(400, centers=8, cluster_std=2, random_state=0)
    classifier = PACBayesLogisticClassifier(split_prior=True).fit(*data)
    found = certify_metrics(classifier, *data, "recall")
    ax, bounds = MetricsDisplay.from_certificate(found, max_rows=3).ax_, found.bound("recall")
    assert names(ax) == [f"class {label}" for label in sorted(bounds, key=bounds.get)[:3]]
    assert "weakest 3 of 8" in ax.get_title()


def test_odd_names_stay_text_and_inside_the_figure(model):
    labels = [r"$\nonsense$", "x" * 60 + "1" + "y" * 60, "x" * 60 + "2" + "y" * 60, "a\nb"]
    cost = BoundedLoss(r"$\cost$", np.not_equal, 1)
    found = certify_metrics(model, X, Y, ["f1", cost], by=np.resize(labels, len(Y)))
    display = MetricsDisplay.from_certificate(found)
    figure = display.figure_
    figure.canvas.draw()
    assert len(set(names(display.ax_))) == 5
    assert all(figure.bbox_inches.contains(*point) for point in figure.get_tightbbox().corners())


def test_panels_divide_a_given_axes(model):
    figure, (left, right) = plt.subplots(1, 2)
    one = MetricsDisplay.from_certificate(certify_metrics(model, X, Y, ["f1", "recall"]), ax=left)
    assert one.axes_ == [left]
    two = MetricsDisplay(certify_metrics(model, X, Y, ["f1", "brier_score"])).plot(right)
    assert [ax.get_position().x0 > 0.5 for ax in two.axes_] == [True, True]
    assert two.figure_ is figure
    assert not figure.legends
    with pytest.raises(ValueError, match="subplot"):
        two.plot(figure.add_axes((0, 0, 1, 1)))


def test_what_cannot_be_drawn_is_refused(model):
    found = certify_metrics(model, X, Y, "recall")
    edited = found.to_json().replace(f'"bound": {found.bound("recall")}', '"bound": 0.999')
    with pytest.raises(ValueError, match=r"(?i)verif|altered"):
        MetricsDisplay.from_certificate(MetricsCertificate.from_json(edited))
    with pytest.raises(ValueError, match="certify_metrics"):
        MetricsDisplay.from_certificate(model.certificate_)
    with pytest.raises(ValueError, match="max_rows"):
        MetricsDisplay.from_certificate(found, max_rows=0)
    with pytest.raises(UncertifiableError):
        ThresholdDisplay.from_estimator(model, X[::-1], Y[::-1])
    leaky = make_pipeline(PCA(3), PACBayesLogisticClassifier()).fit(X, Y)
    with pytest.raises(UncertifiableError):
        ThresholdDisplay.from_estimator(leaky, X, Y)
    assert not plt.get_fignums()


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
@pytest.mark.parametrize(("pos_label", "groups"), [(1, None), (0, None), (1, np.arange(569) // 2)])
def test_a_picked_threshold_has_the_floors_that_were_drawn(pos_label, groups):
    # Some of these scores are so large that their probabilities round to 1.
    model = PACBayesLogisticClassifier(split_prior=True).fit(X, Y, groups=groups)
    options = {"pos_label": pos_label, "groups": groups, "delta": 0.1}
    display = ThresholdDisplay.from_estimator(model, X, Y, **options)
    assert np.all(np.diff(display.thresholds) > 0)
    assert display.model_threshold is None
    for index in 0, 10, 20, -3, -2, -1:
        picked = moved(model, display.thresholds[index], pos_label=pos_label)
        found = certify_metrics(picked, X, Y, ["precision", "recall"], **options)
        for metric in found.metrics:
            assert getattr(display, metric)[index] == pytest.approx(found.bound(metric))
            estimate = getattr(display, f"{metric}_estimate")[index]
            assert estimate == pytest.approx(found.estimate(metric), nan_ok=True)
    lines = {line.get_label(): line.get_ydata() for line in display.ax_.lines}
    for metric in "precision", "recall":
        np.testing.assert_equal(lines[f"{metric}, at least"], getattr(display, metric))
        np.testing.assert_equal(
            lines[f"{metric}, estimate"], getattr(display, f"{metric}_estimate")
        )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 0.3),
        ({"pos_label": 0}, 0.7),
        ({"response_method": "decision_function"}, expit(0.3)),
        ({"response_method": "decision_function", "pos_label": 0}, expit(-0.3)),
    ],
)
def test_a_wrappers_threshold_is_marked_where_its_labels_change(model, options, expected):
    wrapper = moved(model, 0.3, **options)
    display = ThresholdDisplay.from_estimator(wrapper, X, Y)
    assert display.ax_.lines[-1].get_xdata()[0] == pytest.approx(expected)
    above = model.predict_proba(X)[:, 1] >= display.model_threshold
    np.testing.assert_array_equal(wrapper.predict(X), above)


def test_they_pickle_under_public_names(model):
    for display in (
        MetricsDisplay.from_certificate(certify_metrics(model, X, Y, "recall")),
        ThresholdDisplay.from_estimator(model, X, Y),
    ):
        stored = pickle.dumps(display)
        assert private_names(stored) == set()
        np.testing.assert_equal(drawn(pickle.loads(stored).plot().ax_), drawn(display.ax_))
