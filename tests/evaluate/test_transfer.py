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
from sklearn.preprocessing import StandardScaler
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
