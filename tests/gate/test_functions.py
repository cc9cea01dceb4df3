"""Which functions among a step's parameters need vouching for."""

import re
from functools import partial, wraps

import numpy as np
import pytest
from sklearn.cluster import FeatureAgglomeration
from sklearn.compose import make_column_transformer
from sklearn.decomposition import KernelPCA
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.gaussian_process.kernels import RBF
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import Normalizer
from synthetic import Classifier, make, may_be_vacuous

from skpacbayes import CertifiedPipeline, UncertifiableError, certify
from skpacbayes._gate.steps import own_function

X, y = make(Classifier, 60, 3)
TEXTS = ["good film" if label else "bad film" for label in y]
pytestmark = may_be_vacuous


def words(text):
    return text.split()


def fitted(kind, step, data):
    return kind([("step", step), ("model", Classifier())]).fit(data, y)


@pytest.mark.parametrize(
    ("kind", "step", "data", "name"),
    [
        (Pipeline, HashingVectorizer(n_features=8, analyzer=words), TEXTS, "analyzer"),
        (Pipeline, CountVectorizer(vocabulary=["bad"], analyzer=words), TEXTS, "analyzer"),
        (
            Pipeline,
            HashingVectorizer(n_features=8, preprocessor=lambda t: t),
            TEXTS,
            "preprocessor",
        ),
        (
            Pipeline,
            make_union(make_pipeline(CountVectorizer(tokenizer=words, token_pattern=None))),
            TEXTS,
            "tokenizer",
        ),
        (Pipeline, Nystroem(lambda a, b: a @ b, n_components=3), X, "kernel"),
        (Pipeline, KNNImputer(metric=lambda a, b, **_: 0.0), X, "metric"),
    ],
)
def test_a_function_that_meets_the_certified_rows_needs_vouching_for(kind, step, data, name):
    pipeline = fitted(kind, step, data)
    with pytest.raises(UncertifiableError, match=f"runs a function.*'{name}'"):
        certify(pipeline)
    assert certify(pipeline, assume_fixed=["step"]).verify(pipeline)
    # On the fold it meets no certified row in its fit, and is among the assumptions.
    assumed = fitted(CertifiedPipeline, step, data).certificate_.assumptions
    assert any("predicts every row by itself" in text for text in assumed)


@pytest.mark.parametrize(
    ("step", "data"),
    [
        (CountVectorizer(analyzer=str.split, dtype=np.float64), TEXTS),
        (CountVectorizer(analyzer=re.compile(r"\w+").findall, dtype=float), TEXTS),
        (FeatureAgglomeration(pooling_func=np.median), X),
        (Nystroem(RBF(), n_components=3), X),
        (SelectKBest(f_classif, k=2), X),
        (SelectKBest(lambda X, y: X.std(axis=0), k=2), X),
        (SimpleImputer(strategy=lambda column: column.min()), X),
        (make_column_transformer((Normalizer(), lambda X: [0, 1])), X),
    ],
)
def test_a_librarys_function_or_one_that_sees_only_the_fold_does_not(step, data):
    pipeline = fitted(CertifiedPipeline, step, data)
    assert pipeline.certificate_.verify(pipeline)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (partial(rbf_kernel, gamma=2), None),
        (np.minimum, None),
        (partial(words), "kernel"),
        (partial(np.subtract, X.mean(axis=0)), "kernel"),
        (wraps(rbf_kernel)(lambda a, b: 0), "kernel"),
        (np.vectorize(words), "kernel"),
        (np.frompyfunc(words, 1, 1), "kernel"),
        (Normalizer().transform, "kernel"),
        ({"a": 1}.get, "kernel"),
    ],
)
def test_a_wrapped_function_is_judged_by_what_it_holds(function, expected):
    assert own_function(KernelPCA(kernel=function)) == expected
