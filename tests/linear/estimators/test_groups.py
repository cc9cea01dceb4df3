"""Fits and certificates on rows that come in groups."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy.stats import beta
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from synthetic import Classifier, Regressor, assert_same_fit, both, make, may_be_vacuous

from benchmarks.gibbs import gibbs_losses
from skpacbayes import Certificate
from skpacbayes.bounds import dirichlet_tail_bound

pytestmark = may_be_vacuous
N_GROUPS = 120
split_or_not = pytest.mark.parametrize("split_prior", [False, True], ids=["default", "split"])


def visits(kind, n_classes=2):
    """Return shuffled rows in groups of 1 to 5, of which some hold several labels."""
    rng = np.random.default_rng(1)
    X, y = make(kind, N_GROUPS, 3, n_classes=n_classes)
    groups = rng.permutation(np.repeat(np.arange(N_GROUPS), 1 + np.arange(N_GROUPS) % 5))
    X, y = X[groups] + 0.3 * rng.normal(size=(len(groups), 3)), y[groups]
    if kind is Classifier:
        y = np.where(rng.random(len(y)) < 0.05, (y + 1) % n_classes, y)
    return X, y, groups


def group_means(losses, groups):
    return pd.Series(losses, dtype=float).groupby(groups).mean().to_numpy()


def nats(certificate):
    return certificate.kl + sum(certificate.charges.values())


def assert_is_the_exact_tail(bound, losses, maximum, kl):
    """The certificate rounds each loss up to a fine grid, so it may be a little larger."""
    exact = dirichlet_tail_bound(losses, maximum=maximum, delta=0.05, kl=kl)
    assert exact * (1 - 1e-9) <= bound <= exact * 1.003


@both
@split_or_not
def test_one_row_a_group_is_the_ungrouped_fit(kind, split_prior):
    X, y = make(kind)
    labels = np.random.default_rng(0).permutation(len(y))
    plain = kind(split_prior=split_prior).fit(X, y)
    grouped = kind(split_prior=split_prior).fit(X, y, groups=labels)
    assert_same_fit(plain, X, grouped, X, tol=0)
    np.testing.assert_array_equal(plain.certified_rows_, grouped.certified_rows_)
    assert plain.certificate_.class_bounds == grouped.certificate_.class_bounds


@both
@split_or_not
def test_near_copies_are_worth_about_one_row(kind, split_prior):
    X, y = make(kind, 1500)
    groups = np.repeat(np.arange(1500), 6)
    copies = X[groups] + 0.01 * np.random.default_rng(1).normal(size=(9000, 5))
    grouped = kind(split_prior=split_prior).fit(copies, y[groups], groups=groups).certificate_
    single = kind(split_prior=split_prior).fit(copies[::6], y).certificate_
    assert grouped.n_samples == single.n_samples
    assert grouped.bound == pytest.approx(single.bound, rel=0.15)


def names(groups):
    return [f"patient {97 * group % N_GROUPS}" for group in groups]


LABELS = {
    "list": lambda groups: groups.tolist(),
    "tuple": lambda groups: tuple(groups),
    "reversed integers": lambda groups: -groups,
    "huge integers": lambda groups: [2**70 + int(group) for group in groups],
    "floats": lambda groups: np.sin(groups),
    "dates": lambda groups: groups.astype("datetime64[D]"),
    "strings": names,
    "array of strings": lambda groups: np.array(names(groups)),
    "pairs": lambda groups: [divmod(group, 7) for group in groups],
    "mixed": lambda groups: [str(group // 2) if group % 2 else group // 2 for group in groups],
    "column": lambda groups: groups[:, None],
    "pandas, with an index": lambda groups: pd.Series(groups, index=np.arange(len(groups))[::-1]),
    "pandas categorical": lambda groups: pd.Series(
        pd.Categorical(names(groups), ["unused", *names(range(N_GROUPS))])
    ),
    "pandas string": lambda groups: pd.Series(names(groups), dtype="string"),
    "pandas nullable": lambda groups: pd.Series(2**60 + groups, dtype="Int64"),
    "pandas frame": lambda groups: pd.DataFrame({"patient": names(groups)}),
    "pandas MultiIndex": lambda groups: pd.MultiIndex.from_arrays(divmod(groups, 7)),
    "polars integer": lambda groups: pl.Series(groups),
    "polars string": lambda groups: pl.Series(names(groups)),
    "polars categorical": lambda groups: pl.Series(names(groups), dtype=pl.Categorical),
    "polars frame": lambda groups: pl.DataFrame({"patient": names(groups)}),
}


@pytest.fixture(scope="module")
def fitted():
    X, y, groups = visits(Classifier)
    return Classifier(split_prior=True).fit(X, y, groups=groups)


@pytest.mark.parametrize("labels", LABELS)
def test_labels_of_any_type_give_the_same_fit(labels, fitted):
    X, y, groups = visits(Classifier)
    model = Classifier(split_prior=True).fit(X, y, groups=LABELS[labels](groups))
    assert_same_fit(model, X, fitted, X, tol=0)
    np.testing.assert_array_equal(model.certified_rows_, fitted.certified_rows_)


@both
def test_repeating_a_groups_rows_gives_it_no_more_weight(kind, fixed_deal):
    X, y, groups = visits(kind)
    index = np.r_[np.arange(len(y)), np.tile(np.flatnonzero(groups % 3 == 0), 9)]
    once = kind(split_prior=True).fit(X, y, groups=groups).certificate_
    often = kind(split_prior=True).fit(X[index], y[index], groups=groups[index]).certificate_
    assert often.n_samples == once.n_samples
    assert often.bound == pytest.approx(once.bound, rel=0.05)


@both
@pytest.mark.parametrize(
    ("params", "n_certified", "n_sides"),
    [
        ({}, 100, 1),
        ({"standardize": False}, 120, 1),
        ({"split_prior": True, "prior_fraction": 0.25}, 90, 1),
        ({"split_prior": True}, 60, 2),
        ({"split_prior": True, "prior_fraction": 2 / 3}, 40, 3),
        ({"split_prior": True, "prior_fraction": 0.8}, 24, 5),
    ],
)
def test_sides_and_folds_take_whole_groups(kind, params, n_certified, n_sides):
    X, y, groups = visits(kind)
    model = kind(**params).fit(X, y, groups=groups)
    certified, fold = (
        set(groups[rows]) for rows in (model.certified_rows_, ~model.certified_rows_)
    )
    assert not certified & fold
    assert len(certified) == model.certificate_.n_samples == n_certified
    assert model.certificate_.charges.get("side", 0) == pytest.approx(math.log(n_sides))


@both
def test_a_given_fold_of_whole_groups_is_used(kind):
    X, y, groups = visits(kind)
    model = kind(split_prior=True).fit(X, y, prior_rows=groups < 50, groups=groups)
    np.testing.assert_array_equal(model.certified_rows_, groups >= 50)
    assert model.certificate_.n_samples == 70


@both
def test_a_fold_that_cuts_a_group_names_it(kind):
    X, y, groups = visits(kind)
    fold = groups < 50
    fold[np.argmax(groups == 64)] = True
    with pytest.raises(ValueError, match="some rows of the group 'ward 64'"):
        kind().fit(X, y, prior_rows=fold, groups=[f"ward {group}" for group in groups])


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "a", "b", None, "b", None],
        [1, 1, 2, math.nan, 2, 3],
        np.array([1, 1, 2, np.nan, 2, np.nan]),
        np.array([1, 1, 2, "NaT", 2, 3], dtype="datetime64[D]"),
        np.ma.masked_equal([1, 1, 2, 0, 2, 3], 0),
        pd.Series([1, 1, 2, None, 2, 3], dtype="Int64"),
        pd.Series(["a", "a", "b", None, "b", "c"], dtype="string"),
        pd.Series(["a", "a", "b", None, "b", "c"], dtype="category"),
        pl.Series([1, 1, 2, None, 2, 3]),
        pl.Series(["a", "a", "b", None, "b", "c"]),
        [1, 2, 3, None, 5, 6],
    ],
)
def test_a_missing_label_names_its_row(labels):
    with pytest.raises(ValueError, match="missing label in row 3"):
        Regressor().fit(*make(Regressor, 6), groups=labels)


@both
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["site"] * 30, "names 1 group, and a certificate needs at least 2"),
        (np.arange(29), r"one label for each of the 30 rows; got shape \(29,\)"),
        (np.zeros((30, 2)), r"one label for each of the 30 rows; got shape \(30, 2\)"),
        ("patient", "one label for each of the 30 rows; got a str"),
        ([[row // 2] for row in range(30)], "one hashable label for each row"),
    ],
)
def test_bad_groups_are_refused_and_leave_the_estimator_unfitted(kind, labels, message):
    model = kind()
    with pytest.raises(ValueError, match=message):
        model.fit(*make(kind, 30), groups=labels)
    assert not hasattr(model, "certificate_")


@both
@split_or_not
def test_two_groups_certify_next_to_nothing_however_many_rows(kind, split_prior):
    X, y = make(kind)
    certificate = kind(split_prior=split_prior).fit(X, y, groups=np.arange(300) % 2).certificate_
    assert certificate.n_samples == 1
    assert certificate.bound >= 0.95 * (certificate.loss_cap or 1)


@split_or_not
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifiers_bounds_follow_from_its_groups_error_rates(n_classes, split_prior):
    X, y, groups = visits(Classifier, n_classes)
    model = Classifier(split_prior=split_prior).fit(X, y, groups=groups)
    certificate, rows = model.certificate_, model.certified_rows_
    wrong, y, groups = (model.predict(X) != y)[rows], y[rows], groups[rows]
    losses = group_means(wrong, groups)
    assert ((losses > 0) & (losses < 1)).any()
    assert certificate.empirical_risk == pytest.approx(losses.mean())
    assert_is_the_exact_tail(certificate.bound, losses, 1, nats(certificate))
    assert list(certificate.class_bounds) == list(range(n_classes))
    for label, bound in certificate.class_bounds.items():
        losses = group_means(wrong[y == label], groups[y == label])
        assert_is_the_exact_tail(bound, losses, 1, nats(certificate) + math.log(n_classes))


def test_groups_of_exact_copies_get_the_clopper_pearson_limit():
    X, y = make(Classifier, 200)
    groups = np.repeat(np.arange(200), 1 + 6 * y)
    model = Classifier(split_prior=True).fit(X[groups], y[groups], groups=groups)
    certified = np.unique(groups[model.certified_rows_])
    n_errors = np.sum(model.predict(X[certified]) != y[certified])
    level = 0.05 * math.exp(-nats(model.certificate_))
    expected = beta.isf(level, n_errors + 1, len(certified) - n_errors)
    assert model.generalisation_bound_ == pytest.approx(expected)


@pytest.mark.parametrize(("loss", "power"), [("absolute_error", 1), ("squared_error", 2)])
@pytest.mark.parametrize("params", [{}, {"loss_cap": 1.0}, {"target_range": (-9, 9)}])
def test_a_regressors_bound_follows_from_its_groups_mean_errors(params, loss, power):
    X, y, groups = visits(Regressor)
    model = Regressor(split_prior=True, loss=loss, **params).fit(X, y, groups=groups)
    certificate, rows = model.certificate_, model.certified_rows_
    cap = certificate.loss_cap or 18
    losses = group_means(np.minimum(abs(model.predict(X) - y), cap)[rows] ** power, groups[rows])
    assert certificate.empirical_risk == pytest.approx(losses.mean())
    assert_is_the_exact_tail(certificate.bound, losses, cap**power, nats(certificate))


def test_the_gibbs_bound_follows_from_the_posterior_and_the_groups():
    X, y, groups = visits(Classifier)
    model = Classifier(predictor="mean").fit(X, y, groups=groups)
    certificate, rows = model.certificate_, model.certified_rows_
    risk = group_means(gibbs_losses(model, X, y)[rows], groups[rows]).mean()
    assert certificate.empirical_gibbs_risk == pytest.approx(risk)
    # The tight bound at one of a ladder's rates lies just above its least value over all rates.
    rates, complexity = np.geomspace(1e-3, 10, 2000), nats(certificate) - math.log(0.05)
    least = np.min(np.expm1(-rates * risk - complexity / 100) / np.expm1(-rates))
    assert least * (1 - 1e-6) <= certificate.gibbs_bound <= least * 1.03
    assert certificate.bound == pytest.approx(2 * certificate.gibbs_bound)


@both
@split_or_not
def test_the_certificate_verifies_at_any_level_and_after_storage(kind, split_prior):
    X, y, groups = visits(kind)
    model = kind(split_prior=split_prior).fit(X, y, groups=groups)
    certificate = model.certificate_
    restored = Certificate.from_json(certificate.to_json())
    assert restored == certificate
    assert restored.verify(pickle.loads(pickle.dumps(model)))
    assert restored.summary() == certificate.summary()
    assert not restored.verify(kind(split_prior=split_prior).fit(X, y))
    stricter = restored.with_delta(0.001)
    assert stricter.verify(model)
    assert stricter.bound > certificate.bound
    assert stricter.n_samples == certificate.n_samples
    assert stricter.with_delta(0.05).bound == pytest.approx(certificate.bound)


def test_the_summary_counts_groups_and_rows(fitted):
    summary = " ".join(fitted.certificate_.summary().split())
    assert "on new groups" in summary
    assert "60 groups" in summary
    assert f"{fitted.certified_rows_.sum()} rows" in summary
    assert "counts equally" in summary
    assert fitted.certificate_.assumptions[0].startswith("The groups are independent")


def test_a_refit_without_groups_forgets_them():
    X, y, groups = visits(Classifier)
    model = Classifier().fit(X, y, groups=groups).fit(X, y)
    assert model.certificate_ == Classifier().fit(X, y).certificate_
    assert "group" not in model.certificate_.summary()


@both
def test_routing_delivers_the_groups_to_a_search(kind):
    X, y, groups = visits(kind)
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(kind(), {"prior_variance": [0.1, 1.0]}, cv=GroupKFold(2))
        search.fit(X, y, groups=groups)
    assert search.best_estimator_.certificate_.n_samples == 100
    assert_same_fit(
        search.best_estimator_, X, kind(**search.best_params_).fit(X, y, groups=groups), X
    )


@both
def test_routing_delivers_the_groups_to_cross_validation(kind):
    X, y, groups = visits(kind)
    with sklearn.config_context(enable_metadata_routing=True):
        results = cross_validate(
            kind(standardize=False),
            X,
            y,
            cv=GroupKFold(2),
            params={"groups": groups},
            return_estimator=True,
            return_indices=True,
        )
    counted = [model.certificate_.n_samples for model in results["estimator"]]
    assert counted == [len(set(groups[rows])) for rows in results["indices"]["train"]]
