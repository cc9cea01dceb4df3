"""The pictures show the figures that they claim to."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer
from sklearn.random_projection import GaussianRandomProjection

from skpacbayes import (
    PACBayesLinearRegressor,
    PACBayesLogisticClassifier,
    UncertifiableError,
    VacuousBoundWarning,
    certify,
    make_certified_pipeline,
)
from skpacbayes._printing import cap_text, rounded_up
from skpacbayes.plot import (
    BoundCurveDisplay,
    BoundGridDisplay,
    BoundTermsDisplay,
    CoefficientDisplay,
)

pytest.importorskip("matplotlib").use("agg")
plt = pytest.importorskip("matplotlib.pyplot")

RNG = np.random.RandomState(0)
X = RNG.uniform(-1, 1, (240, 3))
SCORE = X @ [0.2, -1.0, 0.5] + 0.1 * RNG.standard_normal(240)
PAPER = {"bound": "sbc", "target_range": (-3, 3), "feature_norm_bound": 2}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def classifier():
    return PACBayesLogisticClassifier().fit(X, SCORE > 0)


@pytest.fixture(scope="module")
def regressor():
    return PACBayesLinearRegressor().fit(X, SCORE)


def texts(display):
    display.figure_.canvas.draw()
    return [text.get_text() for text in display.ax_.texts]


@pytest.mark.slow
def test_matplotlib_is_needed_only_to_draw(classifier, monkeypatch):
    code = "import sys, skpacbayes.plot; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"\[plot\] extra.*pip install matplotlib"):
        BoundTermsDisplay.from_estimator(classifier)


def test_terms_rise_from_the_empirical_risk_to_the_bound(classifier, regressor):
    for model in classifier, regressor:
        certificate, (_, ax) = model.certificate_, plt.subplots()
        display = BoundTermsDisplay.from_estimator(model, ax=ax)
        values = [value for _, value in display.steps_]
        assert values == sorted(values)
        assert (values[0], values[-1]) == (certificate.empirical_risk, certificate.bound)
        widths = [bar.get_width() for bar in ax.patches]
        assert sum(widths[:-1]) == pytest.approx(widths[-1]) == certificate.bound
        assert texts(display)[-1] == rounded_up(certificate.bound)
    assert cap_text(certificate.loss_cap) in ax.get_xlabel()


def test_the_first_step_is_a_hold_out_bound(classifier):
    certificate = classifier.certificate_
    errors = round(certificate.empirical_risk * certificate.n_samples)
    expected = beta.isf(0.05, errors + 1, certificate.n_samples - errors)
    assert BoundTermsDisplay(certificate).plot().steps_[1][1] == pytest.approx(expected)


def test_terms_of_a_search_include_its_charge():
    search = GridSearchCV(PACBayesLogisticClassifier(), {"split_prior": [False, True]}, cv=2)
    display = BoundTermsDisplay.from_estimator(search.fit(X, SCORE > 0))
    assert display.steps_[-1] == ("search, 0.7 nats", certify(search).bound)


def test_terms_of_an_infinite_or_altered_bound(classifier):
    with pytest.warns(VacuousBoundWarning):
        model = PACBayesLinearRegressor(alpha=1, prior_variance=10, **PAPER).fit(X, SCORE)
    assert texts(BoundTermsDisplay(model.certificate_).plot())[-1] == "inf (vacuous)"
    with pytest.raises(ValueError, match="fails verify"):
        BoundTermsDisplay(replace(classifier.certificate_, bound=0.01)).plot()


@pytest.mark.parametrize(
    ("model", "y"),
    [(PACBayesLogisticClassifier(), SCORE > 0), (PACBayesLinearRegressor(loss_cap=0.15), SCORE)],
)
def test_curve_matches_a_fit_by_hand(model, y):
    display = BoundCurveDisplay.from_estimator(model, X, y, train_sizes=[1.0, 0.5], n_repeats=1)
    assert display.train_sizes.tolist() == [90, 180]
    assert not hasattr(model, "coef_")
    seed = np.random.RandomState(0).randint(2**31 - 1)
    X_fit, X_test, y_fit, y_test = train_test_split(X, y, random_state=seed)
    fitted = clone(model).fit(X_fit, y_fit)
    errors = np.abs(fitted.predict(X_test) - y_test.astype(float))
    bound, test = (line.get_ydata()[-1] for line in display.ax_.lines[:2])
    assert bound == fitted.generalisation_bound_
    assert test == pytest.approx(np.minimum(errors, fitted.certificate_.loss_cap or 1).mean())


def test_curve_shows_caps_and_infinite_bounds(regressor):
    display = BoundCurveDisplay.from_estimator(
        regressor, X, SCORE, train_sizes=[60, 180], n_repeats=1
    )
    for tick, (certificate,) in zip(
        display.ax_.get_xticklabels(), display.certificates, strict=True
    ):
        assert f"cap {cap_text(certificate.loss_cap)}" in tick.get_text()
    # The prior variance's limit, 1 / (5m), falls below 0.002 as rows are added.
    model = PACBayesLinearRegressor(alpha=1, prior_variance=0.002, **PAPER)
    display = BoundCurveDisplay.from_estimator(model, X, SCORE, train_sizes=[60, 180], n_repeats=1)
    assert np.isinf(display.bounds_).tolist() == [[False], [True]]
    assert texts(display) == ["inf"]


@pytest.mark.parametrize("sizes", [[], [1.5], [0.0], [181], [math.nan], ["a"], 0.5])
def test_curve_refuses_impossible_sizes(regressor, sizes):
    with pytest.raises(ValueError, match="train_sizes must be"):
        BoundCurveDisplay.from_estimator(regressor, X, SCORE, train_sizes=sizes)


def test_no_picture_of_a_bound_that_certify_refuses():
    leaky = make_pipeline(PCA(2), PACBayesLinearRegressor())
    grid = {"alphas": [1], "prior_variances": [1]}
    with pytest.raises(UncertifiableError):
        BoundCurveDisplay.from_estimator(leaky, X, SCORE)
    with pytest.raises(UncertifiableError):
        BoundGridDisplay.from_estimator(leaky, X, SCORE, **grid)
    fixed = make_pipeline(FunctionTransformer(np.tanh), PACBayesLinearRegressor())
    vouched = ["functiontransformer"]
    display = BoundGridDisplay.from_estimator(fixed, X, SCORE, assume_fixed=vouched, **grid)
    assert display.bounds_.shape == (1, 1)


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
def test_grid_of_a_search_refits_each_cell():
    pipeline, name = (
        make_certified_pipeline(PCA(3), PACBayesLinearRegressor()),
        "pacbayeslinearregressor",
    )
    grid = {f"{name}__alpha": [1.0, 0.5], f"{name}__prior_variance": ["auto", 0.1]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X, SCORE)
    display = BoundGridDisplay.from_search(search, X, SCORE)
    assert (display.alphas, display.prior_variances) == ([0.5, 1.0], [0.1, "auto"])
    assert display.bounds_[display.chosen] == search.best_estimator_.generalisation_bound_
    cell = clone(pipeline).set_params(**{f"{name}__alpha": 0.5}).fit(X, SCORE)
    cell = certify(cell, n_candidates=4)
    assert texts(display)[1] == f"{rounded_up(cell.bound)}\ncap {cap_text(cell.loss_cap)}"


@pytest.mark.parametrize("variances", [[0.01, 10], [10]])
def test_grid_shows_infinite_cells(variances):
    display = BoundGridDisplay.from_estimator(
        PACBayesLinearRegressor(**PAPER), X, SCORE, alphas=[0.5], prior_variances=variances
    )
    assert texts(display)[-1] == "inf\nvacuous"
    assert np.isfinite(display.bounds_[0, :-1]).all()


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
@pytest.mark.parametrize(
    ("step", "params", "n_fits"),
    [
        (GaussianRandomProjection(3, random_state=0), {}, 1),
        (Normalizer(), {}, 1),  # it has no seed, and needs none
        (GaussianRandomProjection(3), {}, 4),
        ("passthrough", {"random_state": None}, 4),
        ("passthrough", PAPER, 4),
    ],
)
def test_grid_pays_for_its_cells_unless_one_event_covers_them(step, params, n_fits):
    model = make_pipeline(step, PACBayesLinearRegressor(**params))
    grid = {"alphas": [0.5, 0.6], "prior_variances": [0.001, 0.002]}
    display = BoundGridDisplay.from_estimator(model, X, SCORE, **grid)
    charges = [each.charges.get("search", 0) for row in display.certificates for each in row]
    assert charges == pytest.approx([math.log(n_fits)] * 4)
    assert ("a choice among 4 fits" in display.ax_.get_title()) == (n_fits == 4)
    if params is PAPER:
        model[-1].set_params(alpha=0.5, prior_variance=0.001)
        assert display.bounds_[0, 0] == certify(model.fit(X, SCORE), n_candidates=4).bound


@pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning")
@pytest.mark.parametrize("params", [{}, PAPER])
def test_grid_of_a_search_pays_as_certify_does(params):
    model = PACBayesLinearRegressor(prior_variance=0.001, **params)
    search = GridSearchCV(model, {"alpha": [0.5, 0.6], "random_state": [0, 1, 2]}, cv=2)
    display = BoundGridDisplay.from_search(search.fit(X, SCORE), X, SCORE)
    assert display.bounds_[display.chosen] == pytest.approx(certify(search).bound)
    assert f"among {6 if params else 3} fits" in display.ax_.get_title()
    with pytest.raises(UncertifiableError, match="ordered in time"):
        BoundGridDisplay.from_search(search.set_params(cv=TimeSeriesSplit(2)), X, SCORE)


def test_grid_refuses_what_has_no_grid(classifier):
    y = SCORE > 0
    for search, message in [
        (GridSearchCV(classifier, {"alpha": [1]}), "needs a fitted grid search"),
        (GridSearchCV(classifier, {"tol": [0.1]}, cv=2).fit(X, y), "neither alpha nor"),
        (
            GridSearchCV(LogisticRegression(), {"tol": [0.1]}, cv=2).fit(X, y),
            "got LogisticRegression",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            BoundGridDisplay.from_search(search, X, y)


def test_coefficients_of_a_regressor(regressor):
    ax = CoefficientDisplay.from_estimator(regressor, standardize=False, max_features=2).ax_
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["x1", "x2"]
    assert ax.lines[0].get_xdata() == pytest.approx(regressor.coef_[1:])
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    mean, std = regressor.posterior_.mean[1:3], regressor.posterior_.std[1:3]
    assert ends == pytest.approx(np.column_stack([mean - 2 * std, mean + 2 * std]))


def test_standardised_coefficients_ignore_units(regressor):
    rescaled = clone(regressor).fit(X * [1024, 1, 1 / 1024], SCORE)
    first, second = (CoefficientDisplay.from_estimator(each) for each in (regressor, rescaled))
    assert second.coef == pytest.approx(first.coef, rel=1e-3)


def test_a_classifiers_posterior_is_put_on_the_scale_of_coef():
    model = PACBayesLogisticClassifier(objective="bound", predictor="mean").fit(X, SCORE > 0)
    display, posterior = CoefficientDisplay.from_estimator(model), model.posterior_
    assert model.coef_[0] != pytest.approx(posterior.mean[:3], rel=0.01)
    assert display.mean == pytest.approx(display.coef)
    assert (display.std / display.mean)[0] == pytest.approx((posterior.std / posterior.mean)[:3])


def test_names_and_labels_stay_text():
    frame = pd.DataFrame(X, columns=[r"$\nosuch{$", "two\nlines", "x" * 200])
    y = np.array(["$a_$", "_hidden", "<b>"])[np.digitize(SCORE, [-0.3, 0.3])]
    model = PACBayesLogisticClassifier().fit(frame, y)
    display = CoefficientDisplay.from_estimator(model)
    display.figure_.canvas.draw()
    ticks = {tick.get_text() for tick in display.ax_.get_yticklabels()}
    assert ticks == {r"\$\nosuch{\$", r"two\nlines", "x" * 19 + "…" + "x" * 20}
    legend = [text.get_text() for text in display.ax_.get_legend().get_texts()]
    assert legend == [r"class \$a_\$", "class <b>", "class _hidden"]
    one = CoefficientDisplay.from_estimator(model, classes=["<b>"], standardize=False)
    assert one.coef == pytest.approx(model.coef_[1:2])
    with pytest.raises(ValueError, match="not in classes_"):
        CoefficientDisplay.from_estimator(model, classes=["c"])


def test_coefficients_take_names_from_a_pipeline():
    pipeline = make_certified_pipeline(PCA(2), PACBayesLinearRegressor()).fit(X, SCORE)
    assert CoefficientDisplay.from_estimator(pipeline).feature_names == ["pca0", "pca1"]


def test_coefficients_refuse_bad_input(classifier):
    for model, options, message in [
        (clone(classifier), {}, "not fitted"),
        (LogisticRegression().fit(X, SCORE > 0), {}, "no posterior"),
        (classifier, {"feature_names": ["a"]}, "must hold 3 names"),
        (classifier, {"classes": [True]}, "would be ignored"),
        (classifier, {"max_features": 0}, "max_features must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            CoefficientDisplay.from_estimator(model, **options)
