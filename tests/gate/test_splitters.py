"""A grouped or time-ordered splitter shows that the rows are not i.i.d."""

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils.metadata_routing import MetadataRequest
from synthetic import Classifier, make

from skpacbayes import CertifiedPipeline, UncertifiableError, bound_scorer, certify

X, y = make(Classifier, 120, 2)
GROUPS = np.arange(120) % 3


class OwnGrouped(ms.GroupKFold):
    pass


class OwnOrdered(ms.TimeSeriesSplit):
    pass


class Halves:
    """A splitter that inherits nothing, and says through routing whether it wants groups."""

    def __init__(self, request):
        self.request = request

    def get_n_splits(self, X=None, y=None, groups=None):
        return 1

    def split(self, X, y=None, groups=None):
        yield np.arange(60), np.arange(60, 120)

    def get_metadata_routing(self):
        routing = MetadataRequest(owner="Halves")
        routing.split.add_request(param="groups", alias=self.request)
        return routing


def search(cv):
    return ms.GridSearchCV(Classifier(), {}, cv=cv)


@pytest.mark.parametrize(
    "cv",
    [
        ms.GroupKFold(2),
        ms.StratifiedGroupKFold(2),
        ms.GroupShuffleSplit(1, random_state=0),
        ms.LeaveOneGroupOut(),
        ms.LeavePGroupsOut(1),
        OwnGrouped(2),
        Halves(True),
        Halves("patient"),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_a_grouped_splitter_is_refused(cv):
    with pytest.raises(UncertifiableError, match=f"{type(cv).__name__}.*come in groups"):
        certify(search(cv).fit(X, y, groups=GROUPS))


@pytest.mark.parametrize("cv", [ms.TimeSeriesSplit(2), OwnOrdered(2)])
def test_a_time_ordered_splitter_is_refused(cv):
    with pytest.raises(UncertifiableError, match=f"{type(cv).__name__}.*ordered in time"):
        certify(search(cv).fit(X, y))


@pytest.mark.parametrize(
    "cv", [ms.KFold(2), ms.ShuffleSplit(1), ms.RepeatedKFold(n_splits=2, n_repeats=1), Halves(None)]
)
def test_other_splitters_are_accepted(cv):
    fitted = search(cv).fit(X, y)
    assert certify(fitted).bound == fitted.best_estimator_.generalisation_bound_


def test_every_reader_refuses_and_shows_the_line_to_add():
    pipeline = CertifiedPipeline([("step", Normalizer()), ("model", Classifier())])
    fitted = ms.GridSearchCV(pipeline, {}, cv=ms.GroupKFold(2)).fit(X, y, groups=GROUPS)
    for read in (certify, bound_scorer):
        with pytest.raises(UncertifiableError, match=r"set_config\(enable_metadata_routing=True"):
            read(fitted)


def test_a_splitter_is_found_in_a_step_and_in_a_candidate_that_lost():
    ordered = ms.TimeSeriesSplit(2)
    selector = RFECV(LogisticRegression(), cv=ordered)
    grid = {"model": [Classifier(), search(ordered)]}
    for model in (
        CertifiedPipeline([("select", selector), ("model", Classifier())]),
        ms.GridSearchCV(Pipeline([("model", Classifier())]), grid, cv=2, refit=lambda _: 0),
    ):
        with pytest.raises(UncertifiableError, match="ordered in time"):
            certify(model.fit(X, y))
