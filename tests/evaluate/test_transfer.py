"""A certificate carries over to another model, by unlabelled rows."""

import pickle

import dask.array as da
import numpy as np
import pytest
from scipy.stats import beta
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from synthetic import Classifier, Regressor, make

from benchmarks.transfer import OTHERS, false_shares
from skpacbayes import (
    CertifiedClassifier,
    CertifiedRegressor,
    RiskMonitor,
    UncertifiableError,
    bounds,
    make_certified_pipeline,
    plot,
    read_certificate,
    transfer_certificate,
)

X, Y = make(Classifier, 1500, 3)
Y = np.array(["no", "yes"])[Y]
TARGET = make(Regressor, 1500, 3)[1]
FIT, NEW = slice(600), slice(600, None)
FIRST = CertifiedClassifier(LogisticRegression()).fit(X[FIT], Y[FIT])
REFIT = LogisticRegression().fit(X[FIT], Y[FIT])


def clopper_pearson(wrong, delta):
    return beta.isf(delta, wrong.sum() + 1, (~wrong).sum())


@pytest.mark.parametrize("model", [REFIT, REFIT.predict], ids=["model", "function"])
def test_the_bound_is_the_sum_of_two_binomial_tails(model):
    certificate = transfer_certificate(FIRST, model, X[NEW])
    wrong = (FIRST.predict(X[FIT]) != Y[FIT])[FIRST.certified_rows_]
    differs = FIRST.predict(X[NEW]) != REFIT.predict(X[NEW])
    for delta in 0.05, 0.01:
        terms = clopper_pearson(wrong, delta * 2 / 9), clopper_pearson(differs, delta / 3)
        assert certificate.with_delta(delta).bound == pytest.approx(sum(terms))
    summary = " ".join(certificate.summary().split())
    assert "200 labelled rows" in summary and "900 unlabelled rows" in summary
    assert "Neither model was fitted" in summary and "The two terms" in certificate.to_page()
    assert read_certificate(certificate.to_json()) == pickle.loads(pickle.dumps(certificate))
    assert certificate.verify() and certificate.class_bounds == {}
    assert plot.BoundTermsDisplay(certificate).plot().ax_.patches


@pytest.mark.parametrize("limits", [{"loss_cap": 4.0}, {"target_range": (-12, 12)}])
@pytest.mark.parametrize(("loss", "power"), [("absolute_error", 1), ("squared_error", 2)])
def test_a_regressors_errors_obey_the_triangle_inequality(loss, power, limits):
    first = CertifiedRegressor(LinearRegression(), loss=loss, **limits).fit(X[FIT], TARGET[FIT])
    certificate = transfer_certificate(first, lambda rows: first.predict(rows) + 0.5, X[NEW])
    cap = certificate.loss_cap
    assert cap == limits.get("loss_cap", 24) and "capped" in certificate.risk
    gap = bounds.dirichlet_tail_bound(np.full(900, 0.5**power), maximum=cap**power, delta=0.05 / 3)
    terms = np.array([first.certificate_.with_delta(0.05 * 2 / 3).bound, gap])
    assert certificate.bound == pytest.approx(np.sum(terms ** (1 / power)) ** power, rel=0.01)
    monitor = RiskMonitor(certificate).update(TARGET[NEW], first.predict(X[NEW]) + 0.5)
    assert not monitor.alarm and monitor.update(TARGET[NEW], TARGET[NEW] + 20).alarm


def test_a_classifiers_certificate_is_monitored_and_knows_one_of_our_models():
    refit = Classifier().fit(X[FIT], Y[FIT])
    certificate = transfer_certificate(FIRST, refit, X[NEW])
    assert certificate.verify(refit) and not certificate.verify(FIRST)
    monitor = RiskMonitor(certificate).update(Y[NEW], refit.predict(X[NEW]))
    assert not monitor.alarm and monitor.update(Y[NEW], refit.predict(-X[NEW])).alarm


@pytest.mark.parametrize(
    "first",
    [
        CertifiedClassifier(LogisticRegression()),
        make_pipeline(StandardScaler(), Regressor(split_prior=True)),
        make_certified_pipeline(PCA(), Regressor()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_rows_of_the_fit_are_refused_though_they_have_no_labels(first):
    y = Y if isinstance(first, CertifiedClassifier) else TARGET
    first = clone(first).fit(X[FIT], y[FIT])
    for rows in X[FIT], X[300:900][::-1]:
        with pytest.raises(UncertifiableError, match="fitted on some or all"):
            transfer_certificate(first, first.predict, rows)
    with pytest.raises(UncertifiableError, match="fitted on some or all"):
        transfer_certificate(first, clone(first).fit(X, y), X[NEW])


def test_what_is_withheld_or_cannot_be_compared():
    with pytest.raises(UncertifiableError, match="'pca'"):
        transfer_certificate(make_pipeline(PCA(), Classifier()).fit(X[FIT], Y[FIT]), REFIT, X[NEW])
    with pytest.raises(UncertifiableError, match="which other rows"):
        transfer_certificate(FIRST, lambda rows: REFIT.predict(rows - rows.mean(axis=0)), X[NEW])
    with pytest.raises(ValueError, match="labels such as"):
        transfer_certificate(FIRST, lambda rows: 1 * (rows[:, 0] > 0), X[NEW])
    with pytest.raises(ValueError, match="one value for each"):
        transfer_certificate(FIRST, REFIT.predict_proba, X[NEW])
    with pytest.raises(TypeError, match="must have predict"):
        transfer_certificate(FIRST, "model.onnx", X[NEW])


def test_groups_and_copies():
    groups = np.arange(1500) // 3
    first = clone(FIRST).fit(X[FIT], Y[FIT], groups=groups[FIT])
    summary = transfer_certificate(first, REFIT, X[NEW], groups=groups[NEW]).summary()
    assert "300 unlabelled groups" in " ".join(summary.split())
    with pytest.raises(ValueError, match="fitted with groups"):
        transfer_certificate(first, REFIT, X[NEW])
    with pytest.raises(ValueError, match="fitted without groups"):
        transfer_certificate(FIRST, REFIT, X[NEW], groups=groups[NEW])
    once, often = (transfer_certificate(FIRST, REFIT, np.tile(X[NEW], (n, 1))) for n in (1, 5))
    assert often.bound == pytest.approx(once.bound)


def test_twins_of_the_fits_rows_do_not_count_as_fresh():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(5000, 20))
    labels = rows[:, :2].sum(axis=1) > 0
    fit, rest = np.split(rng.permutation(np.repeat(np.arange(1000), 3)), 2)
    first = CertifiedClassifier(LogisticRegression()).fit(rows[fit], labels[fit])
    by_heart = ExtraTreeClassifier(max_features=1, random_state=0).fit(rows[fit], labels[fit])
    error = 1 - by_heart.score(rows[1000:], labels[1000:])
    assert error < transfer_certificate(first, by_heart, rows[rest]).bound < 0.8


def test_labelled_repeats_may_be_copies_while_unlabelled_ones_are_real():
    rng = np.random.default_rng(0)
    rows, atoms = rng.normal(size=(3000, 3)), rng.normal(size=(20, 3))
    twice = np.tile(np.arange(600), 2)
    first = CertifiedClassifier(DecisionTreeClassifier(random_state=0)).fit(X[twice], Y[twice])
    rows[:900] = atoms[rng.integers(20, size=900)]

    def other(rows):
        return np.where(np.isin(rows[:, 0], atoms[:, 0]), "no", first.predict(rows))

    differs = other(rows) != first.predict(rows)
    certificate = read_certificate(transfer_certificate(first, other, rows).to_json())
    for delta in 0.05, 0.001:
        own = first.certificate_.with_delta(delta * 2 / 3).bound
        expected = own + clopper_pearson(differs, delta / 3)
        assert certificate.with_delta(delta).bound == pytest.approx(expected)


def test_candidates_are_paid_for_and_steps_vouched_for():
    chosen = transfer_certificate(FIRST, REFIT, X[NEW], n_candidates=5)
    expected = transfer_certificate(FIRST, REFIT, X[NEW], delta=0.01).bound
    assert chosen.bound == pytest.approx(expected)
    first = make_pipeline(FunctionTransformer(lambda x: x), Classifier()).fit(X[FIT], Y[FIT])
    vouched = transfer_certificate(first, REFIT, X[NEW], assume_fixed=["functiontransformer"])
    assert "functiontransformer" in " ".join(vouched.assumptions)


def test_models_that_kept_no_sketch_of_their_features_alone():
    regressor = CertifiedRegressor(LinearRegression()).fit(X[FIT], TARGET[FIT])
    classifier = clone(FIRST).fit(X[FIT], Y[FIT])
    del classifier._record_.sketch["features"], regressor._record_.sketch["features"]
    assert transfer_certificate(classifier, REFIT, X[NEW]).bound < 1
    with pytest.raises(UncertifiableError, match="fitted on some or all"):
        transfer_certificate(classifier, REFIT, X[FIT])
    with pytest.raises(UncertifiableError, match="Fit it again"):
        transfer_certificate(regressor, regressor.predict, X[NEW])


def test_rows_on_dask():
    lazy = da.from_array(X, chunks=(250, 3))
    expected = transfer_certificate(FIRST, REFIT, X[NEW]).bound
    assert transfer_certificate(FIRST, REFIT, lazy[NEW]).bound == pytest.approx(expected)
    with pytest.raises(UncertifiableError, match="fitted on some or all"):
        transfer_certificate(Classifier().fit(lazy[FIT], Y[FIT]), REFIT, X[FIT])


@pytest.mark.slow
@pytest.mark.parametrize("name", OTHERS)
def test_it_is_false_rarely_and_its_first_term_alone_is_not(name):
    ours, control = false_shares(name, 40, 0.2)
    assert ours <= 0.2
    assert control > 0.6 or name == "refit"
