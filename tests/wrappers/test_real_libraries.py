"""What other libraries' models do in ordinary use. They come with `peers` and `heavy`."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from synthetic import may_be_vacuous

from skpacbayes import (
    CertifiedClassifier,
    CertifiedIntervalRegressor,
    CertifiedRegressor,
    CertifiedSelectiveClassifier,
    CertifiedSetClassifier,
    CertifiedThresholdClassifier,
    UncertifiableError,
    certify,
    certify_metrics,
    holdout_certificate,
    make_certified_pipeline,
)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:.*(is experimental|optuna.terminator)"),
]

RNG = np.random.default_rng(0)
X, X_other = RNG.normal(size=(2, 600, 4)).astype(np.float32)
y, y_other = ((each[:, 0] + 0.3 * RNG.normal(size=600) > 0) * 1 for each in (X, X_other))
NAMES = ["a a", "b", "c", "d"]
FRAME, OTHER = (pd.DataFrame(each, columns=NAMES) for each in (X, X_other))
NOISE, FLIPS = RNG.normal(size=(300, 200)).astype(np.float32), RNG.integers(2, size=300)


def lightgbm():
    return pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1)


def xgboost(**params):
    return pytest.importorskip("xgboost").XGBClassifier(n_estimators=10, n_jobs=1, **params)


def catboost(**params):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return pytest.importorskip("catboost").CatBoostClassifier(iterations=10, **quiet, **params)


@pytest.mark.parametrize("make", [lightgbm, xgboost, catboost])
def test_columns_in_another_order_are_named(make):
    model, champion = CertifiedClassifier(make()).fit(FRAME, y), make().fit(OTHER, y_other)
    for rival in (champion, make(), make().fit(X_other, y_other)):
        gain = certify_metrics(model, FRAME, y, "accuracy_gain", against=rival)
        assert abs(gain.estimate("accuracy_gain")) < 0.05
    with pytest.raises(ValueError, match="Column 0 of X is 'd'"):
        model.predict(FRAME[NAMES[::-1]])
    champion.fit(OTHER[NAMES[::-1]], y_other)
    with pytest.raises(ValueError, match=r"(?s)fitted on 'd'.*from the rival"):
        certify_metrics(model, FRAME, y, "accuracy_gain", against=champion)
    with pytest.raises(ValueError, match="fitted on 'd'"):
        holdout_certificate(champion, FRAME, y)


@pytest.mark.parametrize("held_out", [False, True])
@pytest.mark.parametrize(
    "kind, given, method",
    [
        (CertifiedThresholdClassifier, [{"recall": 0.6}], "predict_proba"),
        (CertifiedSelectiveClassifier, [{"accuracy": 0.8}], "answers"),
        (CertifiedSetClassifier, [0.95], "predict_set"),
        (CertifiedIntervalRegressor, [], "predict_interval"),
    ],
)
def test_a_decision_is_held_to_its_columns(kind, given, method, held_out):
    inner, target, other = lightgbm(), y, y_other
    if kind is CertifiedIntervalRegressor:
        inner = pytest.importorskip("lightgbm").LGBMRegressor(**inner.get_params())
        target, other = X[:, 0].copy(), X_other[:, 0].copy()
    inner = inner.fit(OTHER, other) if held_out else inner
    model = kind(inner, *given, held_out=held_out).fit(FRAME, target)
    for call in (model.predict, getattr(model, method)):
        assert len(call(FRAME)) == 600
        with pytest.raises(ValueError, match="Column 0 of X is 'd'"):
            call(FRAME[NAMES[::-1]])


def test_a_threshold_passes_on_weights_and_an_evaluation_set():
    model, weights = CertifiedThresholdClassifier(xgboost(), {"recall": 0.6}), 1.0 + 9 * y
    model.fit(X, y, sample_weight=weights, eval_set=[(X_other, y_other)], verbose=False)
    fitted, fold = model.estimator_.estimator_, ~model.certified_rows_
    plain = xgboost().fit(X[fold], y[fold], sample_weight=weights[fold])
    np.testing.assert_allclose(fitted.predict_proba(X), plain.predict_proba(X), atol=1e-5)
    assert "validation_0" in fitted.evals_result()


def test_xgboost_fitted_on_sparse_rows_refuses_dense_ones():
    rows = sparse.csr_matrix(np.maximum(X, 0))
    model = CertifiedClassifier(xgboost()).fit(rows, y)
    assert np.mean(model.predict(rows) != model.estimator_.predict(rows.toarray())) > 0.02
    with pytest.raises(ValueError, match="fitted on sparse rows"):
        model.predict(rows.toarray())
    rule = CertifiedThresholdClassifier(model.estimator_, {"recall": 0.6}, held_out=True)
    with pytest.raises(ValueError, match="fitted on sparse rows"):
        rule.fit(sparse.csr_matrix(np.maximum(X_other, 0)), y_other).predict(rows.toarray())


def test_xgboost_needs_no_probabilities():
    assert (
        CertifiedClassifier(xgboost(objective="binary:logitraw")).fit(X, y).certificate_.bound < 0.2
    )


def test_xgboost_names_a_rare_class():
    with pytest.raises(ValueError, match=r"rare classes \[1\]"):
        CertifiedClassifier(xgboost()).fit(X, np.append(2 * y[:-1], 1))


def test_an_offset_that_predict_drops_is_named(recwarn):
    inner = pytest.importorskip("lightgbm").LGBMRegressor(objective="poisson", verbose=-1, n_jobs=1)
    exposure = np.exp(3 + X[:, 1])
    counts = np.random.default_rng(0).poisson(exposure)
    CertifiedRegressor(inner).fit(X, counts, init_score=np.log(exposure))
    texts = " ".join(str(each.message) for each in recwarn)
    assert "init_score, which predict does not add" in texts and "More rows" not in texts


@pytest.mark.parametrize("wrap", [CertifiedClassifier, make_certified_pipeline])
def test_catboost_with_categories(wrap):
    frame = FRAME.assign(k=np.array(list("uvw"))[np.arange(600) % 3])
    model = wrap(catboost(cat_features=["k"])).fit(frame, y)
    assert model.certificate_.bound < 0.2 and model.certificate_.verify(model)
    assert certify_metrics(model, frame, y, "roc_auc").bound("roc_auc") > 0.8


def test_catboost_with_a_pool_to_stop_on():
    model, pool = CertifiedClassifier(catboost()), pytest.importorskip("catboost").Pool
    for given in (pool(X_other, y_other), [pool(X_other[:99], y_other[:99])]):
        assert "validation" in model.fit(X, y, eval_set=given).estimator_.best_score_
    with pytest.raises(UncertifiableError, match="eval_set holds rows of X"):
        model.fit(X, y, eval_set=pool(X[:200], y[:200]))


def test_a_grouped_search_over_catboost_scores_as_by_itself():
    steps = Pipeline([("scale", StandardScaler()), ("boost", catboost())])
    search, groups = (
        GridSearchCV(steps, {"boost__depth": [2]}, cv=GroupKFold(2)),
        np.arange(600) // 3,
    )
    fold = groups < 130
    model = CertifiedClassifier(search).fit(X, y, groups=groups, prior_rows=fold)
    plain = clone(search).fit(X[fold], y[fold], groups=groups[fold])
    assert model.estimator_.best_score_ == plain.best_score_ > 0.8


def optuna_search(estimator, **params):
    space = {"C": pytest.importorskip("optuna").distributions.FloatDistribution(0.1, 1)}
    kind = pytest.importorskip("optuna_integration").OptunaSearchCV
    return kind(estimator, space, n_trials=2, cv=2, random_state=0, **params)


def test_optuna_over_a_model_with_no_probabilities():
    model = CertifiedClassifier(optuna_search(LinearSVC())).fit(X, y)
    assert model.generalisation_bound_ < 0.2
    rule = FixedThresholdClassifier(model, threshold=0.1, response_method="decision_function")
    assert certify(rule).bound < 0.25


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_study_that_outlives_a_clone_must_be_vouched_for(is_stored, tmp_path):
    journal = pytest.importorskip("optuna.storages.journal")
    storage = journal.JournalStorage(journal.JournalFileBackend(str(tmp_path / "study.log")))
    study = pytest.importorskip("optuna").create_study(
        direction="maximize", storage=storage if is_stored else None
    )
    model = CertifiedClassifier(search := optuna_search(LogisticRegression(), study=study))
    if not is_stored:
        assert len(model.fit(X, y).estimator_.trials_) == 2
        search.fit(X_other, y_other)
    with pytest.raises(UncertifiableError, match=r"assume_fixed=.*study"):
        model.fit(X, y)
    model.set_params(assume_fixed=["study"]).fit(X, y)
    # No side has met another's trials.
    assert len(model.estimator_.trials_) == (2 if is_stored else 4)


def network(kind, n_in, n_out, **params):
    torch, skorch = pytest.importorskip("torch"), pytest.importorskip("skorch")
    torch.manual_seed(0)
    if kind == "NeuralNetClassifier":
        params["criterion"] = torch.nn.CrossEntropyLoss()
    sizes = {"module__in_features": n_in, "module__out_features": n_out}
    return getattr(skorch, kind)(torch.nn.Linear, train_split=None, verbose=0, **sizes, **params)


@may_be_vacuous
def test_a_trained_module_must_be_vouched_for():
    net = network("NeuralNetClassifier", 200, 2, lr=0.5).fit(NOISE, FLIPS)
    model = CertifiedClassifier(type(net)(net.module_, criterion=net.criterion, verbose=0))
    with pytest.raises(UncertifiableError, match=r"assume_fixed=.*module"):
        model.fit(NOISE, FLIPS)
    model.set_params(assume_fixed=["module"]).fit(NOISE[::-1] * 2, FLIPS)
    assert any("vouched" in text for text in model.certificate_.assumptions)


@may_be_vacuous
def test_no_side_resumes_from_a_checkpoint_of_another(tmp_path):
    callbacks = pytest.importorskip("skorch.callbacks")
    saving = callbacks.Checkpoint(monitor=None, dirname=str(tmp_path))
    resuming = [saving, callbacks.LoadInitState(saving)]
    model = CertifiedClassifier(network("NeuralNetClassifier", 200, 2, lr=0.5, callbacks=resuming))
    assert model.fit(NOISE, FLIPS).generalisation_bound_ >= 0.5
    assert len(model.estimator_.history) == 10
    with pytest.raises(UncertifiableError, match="empty folder for checkpoints"):
        model.fit(NOISE, FLIPS)
    model.set_params(assume_fixed=["LoadInitState"]).fit(NOISE[::-1] * 2, FLIPS)
    assert len(model.estimator_.history) == 20


@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_a_network_gets_its_column_of_targets():
    model = CertifiedRegressor(network("NeuralNetRegressor", 4, 1, lr=0.1)).fit(X, 3 * X[:, :1])
    assert model.generalisation_bound_ < 0.3 and model.predict(X).shape == (600, 1)
    assert certify_metrics(model, X, 3 * X[:, :1], "r2").estimate("r2") > 0.99
