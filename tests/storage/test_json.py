"""The JSON round trip, and what verify() makes of edited or damaged files."""

import copy
import json
import math
import pickle
from dataclasses import FrozenInstanceError, replace
from datetime import date, datetime
from decimal import Decimal
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest

from skpacbayes import Certificate, PACBayesLinearRegressor, PACBayesLogisticClassifier
from skpacbayes._certificate.body import amended, charged
from skpacbayes._storage.strict_json import digest

X = np.random.RandomState(0).uniform(-1, 1, (200, 2))
SCORE = X @ [1.0, -0.5]
PAPER = {"bound": "sbc", "target_range": (-2, 2), "feature_norm_bound": 2}


@pytest.fixture(scope="module")
def certificates():
    with pytest.warns(UserWarning, match="vacuous"):
        infinite = PACBayesLinearRegressor(alpha=1, prior_variance=10, **PAPER).fit(X, SCORE)
    models = {
        "classifier": PACBayesLogisticClassifier().fit(X, np.where(SCORE > 0, "b", "a")),
        "capped": PACBayesLinearRegressor().fit(X, SCORE),
        "ranged": PACBayesLinearRegressor(target_range=(-2, 2)).fit(X, SCORE),
        "halves": PACBayesLinearRegressor(split_prior=True, **PAPER).fit(X, SCORE),
        "infinite": infinite,
    }
    return {name: model.certificate_ for name, model in models.items()}


@pytest.fixture(params=["classifier", "capped", "ranged", "halves", "infinite"])
def certificate(request, certificates):
    return certificates[request.param]


@pytest.fixture
def document(certificates):
    return json.loads(certificates["classifier"].to_json())


def paths(node, path=()):
    """Yield the path to every value in a document, and the value."""
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield (*path, key), child
            yield from paths(child, (*path, key))


def edited(document, path, value):
    document = copy.deepcopy(document)
    reduce(getitem, path[:-1], document)[path[-1]] = value
    return document


def forged(document):
    """Return the text of a document whose digest has been made to fit it."""
    content = {key: value for key, value in document.items() if key != "digest"}
    return json.dumps({**content, "digest": digest(content)})


def accepted(text):
    try:
        certificate = Certificate.from_json(text)
    except ValueError:
        return False
    return certificate.verify()


def test_round_trip_is_exact_and_strict(certificate):
    text = certificate.to_json()
    assert text.isascii()
    assert json.loads(text, parse_constant=pytest.fail)["format_version"] == 4
    loaded = Certificate.from_json(text)
    assert loaded == certificate
    assert hash(loaded) == hash(certificate)
    assert loaded.verify()
    assert loaded.to_json() == text
    assert loaded.with_delta(0.01) == certificate.with_delta(0.01)
    assert pickle.loads(pickle.dumps(certificate)).verify()


def test_infinity_survives(certificates):
    text = certificates["infinite"].to_json()
    assert json.loads(text)["bound"] == "inf"
    assert Certificate.from_json(text).bound == math.inf


def test_versions_are_those_of_the_fit(certificates, monkeypatch):
    version = np.__version__
    monkeypatch.setattr(np, "__version__", "99.0")
    versions = json.loads(certificates["capped"].with_delta(0.1).to_json())["versions"]
    assert versions["numpy"] == version
    assert set(versions) == {"skpacbayes", "scikit-learn", "numpy", "scipy", "python"}


@pytest.mark.parametrize(
    "labels", [("1", "inf"), (1, 2**62 + 1), (0.0, 1.0), (False, True), ("é\n", "猫")]
)
def test_fitted_labels_keep_their_types(labels):
    model = PACBayesLogisticClassifier().fit(X, np.array(labels)[(SCORE > 0).astype(int)])
    loaded = Certificate.from_json(model.certificate_.to_json())
    assert [(type(each), each) for each in loaded.class_bounds] == [(type(x), x) for x in labels]
    assert loaded.verify(model)


def test_rare_labels(certificates):
    for labels in [(b"\xff", b""), (date(2020, 1, 2), datetime(2020, 1, 2, 3))]:
        certificate = amended(certificates["classifier"], _labels=labels)
        assert Certificate.from_json(certificate.to_json()) == certificate
    certificate = amended(certificates["classifier"], _labels=(Decimal("1.5"), (1, 2)))
    loaded = Certificate.from_json(certificate.to_json())
    assert list(loaded.class_bounds) == ["1.5", "(1, 2)"]
    assert loaded.verify()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_encodings_and_line_ends(certificates, encoding):
    text = certificates["classifier"].to_json().replace("\n", "\r\n")
    assert Certificate.from_json(text.encode(encoding)) == certificates["classifier"]
    assert Certificate.from_json("\ufeff" + text) == certificates["classifier"]


def test_another_tool_may_lay_the_file_out_again(certificate):
    def like_javascript(token):
        return int(float(token)) if float(token).is_integer() else float(token)

    document = json.loads(certificate.to_json(), parse_float=like_javascript)
    assert accepted(json.dumps(document, sort_keys=True))


def test_every_edit_is_detected_and_stays_detected(certificate):
    document = json.loads(certificate.to_json())
    loadable = 0
    for path, value in paths(document):
        if isinstance(value, bool):
            change = not value
        elif isinstance(value, float):
            change = math.nextafter(value, math.inf)
        elif isinstance(value, int | str):
            change = value + type(value)(1)
        else:
            change = value[:-1] if value and isinstance(value, list) else 1.0
        try:
            loaded = Certificate.from_json(json.dumps(edited(document, path, change)))
        except ValueError:
            continue
        loadable += 1
        assert not loaded.verify(), path
        assert not accepted(loaded.to_json()), path
    assert loadable > 25
    assert not accepted(json.dumps({**document, "approved": True}))


@pytest.mark.parametrize(
    "change",
    [{"bound": 0.001}, {"empirical_risk": 0.5}, {"assumptions": ()}, {"model": "Another"}],
)
def test_an_edit_in_memory_cannot_be_laundered(certificates, change):
    altered = replace(certificates["classifier"], **change)
    assert not altered.verify()
    assert not accepted(altered.to_json())
    assert not altered.with_delta(0.01).verify()
    assert not charged(altered, {"search": 1.0}).verify()
    assert charged(certificates["classifier"], {"search": 1.0}).verify()
    with pytest.raises(FrozenInstanceError):
        altered.bound = 0.0


@pytest.mark.parametrize(
    "path",
    [
        ("bound",),
        ("gibbs_bound",),
        ("delta",),
        ("kl",),
        ("classes", 1, "bound"),
        ("classes", 1, "claim", "parts", 0, "kl"),
        ("gibbs_claim", "parts", 0, "terms", "rate"),
    ],
)
def test_bounds_are_recomputed_whatever_the_digest_says(document, path):
    assert accepted(forged(document))
    assert not accepted(forged(edited(document, path, 0.999 * reduce(getitem, path, document))))


def test_last_digits_may_differ_between_platforms(document):
    assert accepted(forged({**document, "bound": document["bound"] * (1 + 1e-13)}))


@pytest.mark.parametrize("name", ["classifier", "halves"])
def test_no_value_anywhere_gives_anything_but_a_value_error(certificates, name):
    document = json.loads(certificates[name].to_json())
    values = [None, True, -1, 10**400, 1e308, "inf", "-inf", "nan", [], [[]], {}]
    for index, (path, _) in enumerate(paths(document)):
        for value in values[index % 3 :: 3]:
            try:
                loaded = Certificate.from_json(forged(edited(document, path, value)))
            except ValueError as error:
                assert len(str(error)) < 300
            else:
                assert loaded.summary().startswith("With") == loaded.verify()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("certificate.json", "not its name"),
        ('{"format_version": 1', "not valid JSON"),
        ("{}", '"format_version" is missing'),
        ('{"format_version": 5}', "newer.*Upgrade"),
        ('{"format_version": true}', "must be an integer"),
        ('{"format_version": 1, "format": "other"}', "never written by"),
        ('{"bound": NaN}', "NaN"),
        ('{"bound": 1e999}', "not a finite number"),
        ('{"bound": 1, "bound": 2}', "repeats the key 'bound'"),
        (b'{"\xff": 1}', "decode"),
        pytest.param('{"a":' + "[" * 10**6, "nested too deeply", id="deep"),
        pytest.param('{"' + '\\"' * 10**6, "not valid JSON", id="endless string"),
        pytest.param("{" + " " * 4_000_000 + "}", "too large", id="large"),
        pytest.param('{"a":[' + "[]," * 50_000 + "0]}", "too large", id="many lists"),
    ],
)
def test_damaged_files(text, message):
    with pytest.raises(ValueError, match=f"Cannot read this certificate: .*{message}"):
        Certificate.from_json(text)


def test_a_path_is_not_text():
    with pytest.raises(TypeError, match="read_bytes"):
        Certificate.from_json(Path("certificate.json"))


def test_figures_that_would_make_verify_slow_are_refused(document):
    part = document["claim"]["parts"][0]
    huge = {**part, "n_samples": 10**12, "terms": {"n_errors": 10**11}}
    integrals = edited(document["classes"][0], ("claim", "parts", 0, "inequality"), "linear_sbc")
    for path, value, message in [
        (("claim", "parts"), [huge], "too many classes or errors"),
        (("claim", "parts"), [{**part, "n_samples": 10**30}], "n_samples"),
        (("claim", "parts"), [part] * 100, "more than 8 entries"),
        (("claim", "parts"), [{**part, "inequality": "future"}], "unknown inequality 'future'"),
        (("classes",), document["classes"] * 2501, "more than 5,000 entries"),
        (("classes",), [integrals] * 20, "too many integrals"),
    ]:
        with pytest.raises(ValueError, match=message):
            Certificate.from_json(json.dumps(edited(document, path, value)))


def test_a_file_that_could_not_be_read_is_not_written(certificates):
    with pytest.raises(ValueError, match=r"could not be read back.*too large"):
        amended(certificates["capped"], method="x" * 4_000_000).to_json()
