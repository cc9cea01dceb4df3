"""Files written by each release still open, verify and predict."""

import copy
import json
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from fixtures.write_fixtures import DECIDED, FIT_PARAMETERS, TARGETS, X
from pickled import private_names
from sklearn.base import clone
from sklearn.utils import estimator_html_repr

import skpacbayes
from skpacbayes import Certificate, UncertifiableError, VacuousBoundWarning, __version__, certify

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore::skpacbayes.VacuousBoundWarning"),
]

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASES = {path.parent: json.loads(path.read_bytes()) for path in FIXTURES.glob("*/expected.json")}
CASES = [(folder, name) for folder in sorted(RELEASES) for name in RELEASES[folder]["models"]]
WHOLE = [folder for folder in sorted(RELEASES) if (folder / "objects.pickle").exists()]
MODEL_FILES = [
    path
    for folder, name in CASES
    for path in (folder / f"{name}.pickle", folder / f"{name}.joblib")
    if path.exists()
]
# One of each kind, since a fit takes far longer than the other checks.
REFITTED = ("classifier", "regressor", "given_fold", "pipeline", "search_by_bound")


def short(value):
    return str(value.relative_to(FIXTURES)) if isinstance(value, Path) else value


def load(path):
    return joblib.load(path) if path.suffix == ".joblib" else pickle.loads(path.read_bytes())


def check_model(model, folder, name):
    expected, rows = RELEASES[folder]["models"][name], pd.DataFrame(RELEASES[folder]["X"])
    assert model.predict(rows).tolist() == pytest.approx(expected["predictions"])
    if "probabilities" in expected:
        assert model.predict_proba(rows)[0].tolist() == pytest.approx(expected["probabilities"])
    stored = Certificate.from_json((folder / f"{name}.json").read_bytes())
    assert stored.verify(model)
    if stored.model.startswith("PACBayes") and hasattr(model, "certificate_"):
        assert model.certificate_ == stored
        assert model.generalisation_bound_ == expected["bound"]
    issued = certify(model)
    assert issued.bound == pytest.approx(expected["bound"])
    assert Certificate.from_json(issued.to_json()).verify(model)


def test_this_release_has_fixtures():
    assert {"classifier", "regressor"} <= set(RELEASES[FIXTURES / __version__]["models"])


@pytest.mark.parametrize(("folder", "name"), CASES, ids=short)
def test_stored_certificate(folder, name):
    expected, text = RELEASES[folder]["models"][name], (folder / f"{name}.json").read_text()
    certificate = Certificate.from_json(text)
    assert certificate.verify()
    assert certificate.bound == expected["bound"]
    strict = certificate.with_delta(0.01)
    assert strict.bound == pytest.approx(expected["bound_at_delta_0.01"])
    assert Certificate.from_json(strict.to_json()).verify()
    assert certificate.to_json() == text
    assert certificate.summary().startswith("With 95% confidence")


@pytest.mark.parametrize("path", MODEL_FILES, ids=short)
def test_stored_model(path):
    model = load(path)
    check_model(model, path.parent, path.stem)
    assert type(model).__name__ in repr(model)
    assert type(model).__name__ in estimator_html_repr(model)
    assert repr(clone(model)) == repr(model)
    check_model(pickle.loads(pickle.dumps(copy.deepcopy(model))), path.parent, path.stem)


def test_stored_models_name_nothing_private_when_pickled_again():
    models = [load(path) for path in MODEL_FILES]
    assert private_names(pickle.dumps(models)) == set()


@pytest.mark.parametrize("name", REFITTED)
@pytest.mark.parametrize("folder", WHOLE, ids=short)
def test_stored_model_can_be_refitted(folder, name):
    model = load(folder / f"{name}.pickle")
    y = TARGETS[RELEASES[folder]["models"][name]["target"]]
    fresh, refitted = (
        each.fit(X, y, **FIT_PARAMETERS.get(name, {})) for each in (clone(model), model)
    )
    assert certify(refitted) == certify(fresh)
    assert certify(refitted).verify(fresh)


@pytest.mark.parametrize("folder", WHOLE, ids=short)
def test_a_stored_pipeline_still_notices_a_refitted_step(folder):
    pipeline = load(folder / "column_pipeline.pickle")
    pipeline[0].fit(X)
    with pytest.raises(UncertifiableError, match="outside its own fit"):
        certify(pipeline)


@pytest.mark.parametrize("folder", WHOLE, ids=short)
def test_other_stored_objects(folder):
    objects = load(folder / "objects.pickle")
    assert private_names(pickle.dumps(objects)) == set()
    for model, target in zip(objects["unfitted"], ["two", "real", "two"], strict=True):
        assert repr(clone(model)) == repr(model)
        assert objects["scorer"](model.fit(X, TARGETS[target])) == -certify(model).bound
    for number, certificate in enumerate(objects["certificates"]):
        text = (folder / f"certificate_{number}.json").read_text()
        assert certificate.verify()
        assert certificate.to_json() == text
        assert type(certificate).from_json(text) == certificate
        assert pickle.loads(pickle.dumps(certificate)) == certificate
    assert isinstance(objects["posterior"], skpacbayes.WeightDistribution)
    np.testing.assert_allclose(objects["posterior"].std, RELEASES[folder]["posterior_std"])
    kinds = UncertifiableError, VacuousBoundWarning, UncertifiableError
    assert all(map(isinstance, objects["errors"], kinds))
    public = vars(skpacbayes) | vars(skpacbayes.bounds) | vars(skpacbayes.plot)
    assert objects["names"] == {name: public[name] for name in objects["names"]}
    for display in objects["displays"]:
        assert display.plot().ax_.has_data()
    plt.close("all")


@pytest.mark.parametrize("folder", [each for each in WHOLE if each.name >= "0.3"], ids=short)
def test_a_stored_threshold_predicts_and_a_stored_monitor_resumes(folder):
    stored, two = load(folder / "objects.pickle")["decisions"], TARGETS["two"]
    model = stored["model"]
    assert model.predict(X).tolist() == stored["labels"] and model.certificate_.verify(model)
    assert skpacbayes.certify_metrics(model, X, two, "recall").meets_requirements
    for monitor in stored["monitor"], skpacbayes.RiskMonitor.from_json(stored["monitor_json"]):
        assert monitor.to_json() == stored["monitor_json"] and not monitor.alarm
        monitor.update(two, np.full(len(two), "no"))
        assert monitor.alarm


@pytest.mark.parametrize("folder", [each for each in WHOLE if each.name >= "0.4"], ids=short)
def test_stored_promises_decide_as_they_did_and_a_withheld_model_stays_so(folder):
    stored = load(folder / "objects.pickle")["guarantees"]
    for keyword, (model, y, decided, monitor, text) in stored["promises"].items():
        np.testing.assert_allclose(getattr(model, DECIDED[keyword])(X), decided)
        assert model.certificate_.verify(model)
        again = skpacbayes.certify_metrics(model, X, y, model.certificate_.metrics[0])
        assert again.meets_requirements
        for each in monitor, skpacbayes.RiskMonitor.from_json(text):
            assert each.to_json() == text and not each.alarm
            assert each.update(y[::-1], model.predict(X), **{keyword: decided}).alarm
    with pytest.raises(UncertifiableError, match="'pca'"):
        certify(stored["withheld"])


@pytest.mark.slow
def test_files_open_with_nothing_imported():
    # Each of these starts from another module. Forgetting the package spares a process for each.
    names = ["objects.pickle", "pipeline.joblib", "regressor.pickle", "search_by_bound.joblib"]
    script = """if True:
        import pickle, sys, joblib
        def forget():
            for name in [name for name in sys.modules if name.startswith("skpacbayes")]:
                del sys.modules[name]
        for path in sys.argv[1:]:
            with open(path, "rb") as file:
                print(type((joblib if path.endswith("joblib") else pickle).load(file)).__name__)
            forget()
        print(pickle.loads(b"cskpacbayes._linear.gaussian\\nGaussian\\n.").__name__)
    """
    paths = [str(FIXTURES / "0.1.0-all" / name) for name in names]
    output = subprocess.check_output(
        [sys.executable, "-c", script, *paths], cwd=Path(skpacbayes.__file__).parents[1], text=True
    )
    kinds = ["dict", "CertifiedPipeline", "PACBayesLinearRegressor", "GridSearchCV", "Gaussian"]
    assert output.split() == kinds
