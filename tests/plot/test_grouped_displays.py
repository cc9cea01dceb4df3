"""The pictures of groups, sides, the squared loss, and rare classes and categories."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.random_projection import GaussianRandomProjection
from synthetic import Classifier, Regressor, make, may_be_vacuous

from skpacbayes import UncertifiableError, certify, make_certified_pipeline
from skpacbayes.plot import (
    BoundCurveDisplay,
    BoundGridDisplay,
    BoundTermsDisplay,
    CoefficientDisplay,
)

pytest.importorskip("matplotlib").use("agg")
plt = pytest.importorskip("matplotlib.pyplot")
pytestmark = may_be_vacuous

X, TARGET = make(Regressor, 240, 3)
GROUPS = np.repeat(np.arange(80), [1, 5] * 40)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_a_curve_takes_whole_groups_and_tests_the_certified_loss():
    model = Regressor(loss="squared_error", loss_cap=1.5, split_prior=True)
    display = BoundCurveDisplay.from_estimator(
        model, X, TARGET, groups=GROUPS, train_sizes=[1.0], n_repeats=1
    )
    seed = np.random.RandomState(0).randint(2**31 - 1)
    train, test = train_test_split(np.arange(80), random_state=seed)
    rows = np.isin(GROUPS, train)
    model.fit(X[rows], TARGET[rows], groups=GROUPS[rows])
    losses = np.minimum(np.abs(model.predict(X) - TARGET), 1.5) ** 2
    assert display.bounds_[0, 0] == model.generalisation_bound_
    assert display.test_risks[0, 0] == pytest.approx(
        np.mean([losses[group == GROUPS].mean() for group in test])
    )
    assert (display.train_sizes[0], display.ax_.get_xlabel()) == (60, "training groups")
    assert "squared error on new groups" in display.ax_.get_ylabel()

    terms = BoundTermsDisplay.from_estimator(model)
    names, values = zip(*terms.steps_, strict=True)
    assert names[0] == "empirical risk on 30 groups"
    assert "side, 0.7 nats" in names
    assert list(values) == sorted(values)
    assert values[-1] == model.generalisation_bound_


def test_a_curve_marks_the_subsets_that_lack_a_class():
    rare = np.arange(240) < 3
    display = BoundCurveDisplay.from_estimator(
        Classifier(), X, rare, train_sizes=[4, 180], n_repeats=1
    )
    assert np.isnan(display.bounds_).tolist() == [[True], [False]]
    assert [text.get_text() for text in display.ax_.texts] == ["lacks a class"]
    assert display.ax_.get_xlim()[0] < 4
    with pytest.raises(ValueError, match="Every subset lacks a class"):
        BoundCurveDisplay.from_estimator(Classifier(), X, rare, train_sizes=[4], n_repeats=1)


def test_a_grid_follows_certify_on_groups():
    y, search = TARGET > 0, GridSearchCV(Classifier(), {"alpha": [0.8, 1]}, cv=GroupKFold(2))
    with pytest.raises(UncertifiableError, match="enable_metadata_routing"):
        BoundGridDisplay.from_search(search.fit(X, y, groups=GROUPS), X, y, groups=GROUPS)
    with config_context(enable_metadata_routing=True):
        search.fit(X, y, groups=GROUPS)
    display = BoundGridDisplay.from_search(search, X, y, groups=GROUPS)
    assert display.bounds_[display.chosen] == certify(search).bound
    for other in (None, GROUPS // 2):
        with pytest.raises(ValueError, match="groups must be the groups"):
            BoundGridDisplay.from_search(search, X, y, groups=other)


@pytest.mark.parametrize(("make", "n_fits"), [(make_pipeline, 1), (make_certified_pipeline, 4)])
def test_a_grid_over_sides_is_free_unless_each_cell_is_a_fit_to_the_fold(make, n_fits):
    model = make(GaussianRandomProjection(3, random_state=0), Classifier(split_prior=True))
    grid = {"alphas": [0.1, 1], "prior_variances": [0.01, 10]}
    display = BoundGridDisplay.from_estimator(model, X, TARGET > 0, groups=GROUPS, **grid)
    charges = [each.charges.get("search", 0) for row in display.certificates for each in row]
    assert charges == pytest.approx([np.log(n_fits)] * 4)


def test_a_rare_category_is_drawn_by_its_spread_and_no_label_is_clipped():
    word = np.where(np.arange(240) % 30, "common", "rare" * 12)
    frame, target = pd.DataFrame({"size": X[:, 0], "word": word}), X[:, 0] + 3 * (word != "common")
    columns = make_column_transformer(
        (OneHotEncoder(drop="first"), ["word"]), remainder="passthrough"
    )
    model = make_certified_pipeline(columns, Regressor()).fit(frame, target + 0.01 * X[:, 1])
    display = CoefficientDisplay.from_estimator(model)
    spread = np.std(word[~model.certified_rows_] != "common")
    assert display.coef[0, 0] == pytest.approx(model[-1].coef_[0] * spread)
    assert display.feature_names[1] == "size"
    display.figure_.canvas.draw()
    label = display.ax_.xaxis.label.get_window_extent()
    assert 0 <= label.x0 < label.x1 <= display.figure_.bbox.x1
