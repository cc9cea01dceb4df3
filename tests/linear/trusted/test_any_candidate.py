"""Whatever the solvers answer, the certificate is the one that the manual gives, or fit raises."""

import copy
import traceback
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from recomputation import Recomputation
from scipy import sparse
from synthetic import Classifier, Regressor, make, may_be_vacuous

from skpacbayes._linear import tight_fit
from skpacbayes._linear.solvers.fold_prior import FoldLearner
from skpacbayes._linear.solvers.proposal import Proposal
from skpacbayes._linear.trusted.candidates import FoldFit, LatticePoint, Posterior
from skpacbayes._linear.trusted.gaussian import GaussianFamily
from skpacbayes._linear.trusted.ladders import ErrorGuess

N_ROWS = 150
ODD_NUMBERS = (-1, -13, 9, 30, -30, 10**6, -(10**6), 10**400, 0.5, 1.0, np.nan, True, None, "1")
ODD_ARRAYS = (
    lambda array: array + 0.5,
    lambda array: -array,
    lambda array: 0 * array,
    lambda array: 1e4 * array,
    lambda array: 1e-4 * array,
    lambda array: 1e200 * array,
    lambda array: 1e-170 * array,
    lambda array: array * np.nan,
    lambda array: array * (np.arange(array.shape[-1]) > 0),
    lambda array: array[..., :1],
    lambda array: array[0],
    lambda array: np.concatenate([array, array]),
    lambda array: array.astype(np.float32),
    lambda array: array.tolist(),
)
ODD_CLASSES = ((1, 1), (0, 0, 1), (3,), (-1,), (1, -1), (0, 1, 2), (0.5,), ("1",))


def with_family(made, mean, shape):
    return made._replace(family=GaussianFamily(mean, shape))


def with_coordinates(made, **changes):
    return made._replace(coordinates=replace(made.coordinates, **changes))


# Each would broadcast, or index from the end, and so give a model that is not the certified one.
FAULTY_PRIORS = {
    "one score for three classes, or three for two": lambda p: with_family(
        p, p.family.mean[:1].repeat(4 - len(p.family.mean), axis=0), p.family.shape
    ),
    "broadcast shape": lambda p: with_family(p, p.family.mean, np.full(1, 0.1)),
    "lower triangle": lambda p: with_family(p, p.family.mean, np.tri(len(p.family.shape))),
    "broadcast scale": lambda p: with_coordinates(p, scale=np.ones(1)),
    "negative unseen": lambda p: p._replace(unseen=np.array([-1])),
    "negative target scale": lambda p: with_coordinates(p, target_scale=-1.0),
    "target centre": lambda p: with_coordinates(p, target_centre=2.0),
}


def pick(rng, *options):
    return options[rng.integers(len(options))]


def problem(rng, kind, shipped, flaw):
    """Return an estimator that could ship this type of candidate, and the arguments of its fit."""
    X, y = make(kind, N_ROWS, 2, seed=rng.integers(100), noise=0.3, n_classes=pick(rng, 2, 3))
    split = shipped is FoldFit or pick(rng, False, True)
    model = kind(
        split_prior=split,
        prior_fraction=pick(rng, 0.3, 0.5, 2 / 3) if split else 0.5,
        delta=pick(rng, 0.05, 0.3, 1e-3),
        standardize=pick(rng, True, True, False),
        fit_intercept=pick(rng, True, True, False),
        random_state=int(rng.integers(100)),
    )
    # Of these columns the fold never sees the first vary, and seldom the second.
    rare = np.column_stack([np.zeros(N_ROWS), 3.0 * (np.arange(N_ROWS) == 7)])
    X = np.column_stack([X * [1, 3] + pick(rng, 0, 1), rare[:, : pick(rng, 0, 1, 2)]])
    if flaw == "underflow":
        # With no intercept, these rows' scores have no variance in float64. Only some are zeros.
        X[::12], X[1::12] = 1e-170 * X[::12], 0
        model.set_params(fit_intercept=False, standardize=False)
    if kind is Classifier:
        model.set_params(predictor="mean" if shipped is Posterior else "rounded")
    else:
        y = pick(rng, y, y, y, np.where(np.arange(N_ROWS) == 9, 4.0, 0))
        unit = pick(rng, 1, 50, 0.02)
        y, limits = unit * np.clip(y, -4, 5), (-4 * unit, 5 * unit)
        loss = pick(rng, {}, {}, {"loss_cap": 3 * unit}, {"target_range": limits})
        model.set_params(loss=pick(rng, "absolute_error", "squared_error"), **loss)
    return model, X, y, pick(rng, None, rng.integers(N_ROWS, size=N_ROWS))


class Solvers:
    """Stands in for the solvers, and keeps a copy of all that they answer."""

    def __init__(self, rng, shipped, flaw):
        self.rng, self.shipped, self.flaw = rng, shipped, flaw
        self.own_prior = pick(rng, False, False, True)
        self.folds, self.answers = [], []

    def learner(self, *declared):
        def learn(fold):
            made = real(fold)
            learn.summary = real.summary
            made = self.another_prior(made) if self.own_prior else made
            made = FAULTY_PRIORS[self.flaw](made) if self.flaw in FAULTY_PRIORS else made
            self.folds.append((fold.take().X, made._replace(**copy.deepcopy(arrays_of(made)))))
            if self.own_prior:
                self.handed = [made.family.mean, made.family.shape, made.coordinates.scale]
            return made

        real, self.handed = FoldLearner(*declared), []
        return learn

    def another_prior(self, made):
        rng, (mean, shape) = self.rng, (made.family.mean, made.family.shape)
        mean = mean + pick(rng, 0, 0.2) * rng.normal(size=mean.shape)
        sizes = rng.uniform(0.3, 2, len(shape)) * rng.choice([-1, 1], len(shape))
        shape = pick(rng, sizes, np.diag(sizes) + np.triu(rng.normal(size=2 * sizes.shape), 1) / 3)
        scale = made.coordinates.scale * rng.uniform(0.5, 2, len(made.coordinates.scale))
        return made._replace(
            coordinates=replace(made.coordinates, scale=scale),
            family=GaussianFamily(mean, shape),
            unseen=np.flatnonzero(rng.random(len(scale)) < 0.3),
            errors=ErrorGuess(*rng.uniform(0.1, 3, 3)),
        )

    def propose(self, request, loss=None):
        rng, prior = self.rng, request.prior
        posterior, k = self.near_a_good_fit(prior, loss)
        point = LatticePoint(k, self.rung(-4, 2), self.rung(-50, 50), posterior.unseen)
        candidate = {
            Posterior: posterior,
            FoldFit: FoldFit(self.rung(-9, 6), pick(rng, False, loss is None), self.rung(-2, 2)),
            LatticePoint: point._replace(left_out=self.left_out(max(2, len(k)))),
        }
        candidate = candidate[pick(rng, *candidate) if self.flaw == "type" else self.shipped]
        if self.flaw == "candidate":
            candidate = self.spoilt(candidate)
        elif self.flaw in ODD_CLASSES:
            candidate = candidate._replace(left_out=self.flaw)
        elif self.flaw in candidate._fields:
            halfway = np.add(getattr(candidate, self.flaw), 0.5)
            candidate = candidate._replace(**{self.flaw: halfway})
        elif self.flaw == "posterior":
            posterior = self.spoilt(posterior)
            candidate = posterior if isinstance(candidate, Posterior) else candidate
        posterior = candidate if isinstance(candidate, Posterior) else posterior
        self.answers.append((prior.side.mask, *copy.deepcopy((candidate, posterior))))
        shown = copy.deepcopy(posterior)
        # The core must have taken copies: first of the prior, and then of the candidate.
        overwrite(self.handed)
        yield Proposal(candidate, lambda: shown, 1.0, 1.0, 1, True)
        overwrite(candidate)

    def near_a_good_fit(self, prior, loss):
        """Return a Gaussian and integer weights whose bounds are often not vacuous."""
        rng, coordinates, centre = self.rng, prior.coordinates, prior.family.mean
        (X, y, *_), (n_scores, width) = prior.side.table.take(), centre.shape
        Z = ((X.toarray() if sparse.issparse(X) else X) - coordinates.centre) / coordinates.scale
        Z = np.column_stack([Z, np.ones(len(Z))])[:, :width]
        targets = coordinates.target(y)[:, None] if loss else 8.0 * np.eye(3)[y] - 4
        targets = targets if loss or n_scores == 3 else targets[:, 1:2]
        fit = np.linalg.solve(Z.T @ Z + np.eye(width), Z.T @ targets).T
        mean = centre.copy() if prior.informed else fit
        mean += 0.03 * rng.normal(size=mean.shape)
        factor = rng.uniform(0.05, 0.3, mean.shape)
        if pick(rng, False, True):
            factor = factor[..., None] * (np.eye(width) + rng.normal(size=(width, width)) / 5)
        k = rng.integers(-1, 2, mean.shape) if prior.informed else np.round(fit)
        k[:, prior.unseen] = pick(rng, 0, 1)
        # Beside a fold's fit, the Gibbs bound needs a high cap, which only the low rates give.
        rate = self.rung(-40, 15) if self.shipped is FoldFit else self.rung(-3, 3)
        rate = self.rung(-3, 3) if loss is None or loss.cap < np.inf else rate
        unseen, calibration = (self.rung(-1, 2), self.rung(-1, 2)), rng.uniform(0.1, 10)
        posterior = Posterior(mean, factor, unseen, rate, self.rung(0, 3), calibration)
        return posterior, k * pick(self.rng, 1, 1, 1, 3, 10**12)

    def left_out(self, n_classes):
        wanted = self.flaw == "some classes" or pick(self.rng, False, False, False, True)
        return tuple(self.rng.permutation(n_classes)[: wanted * self.rng.integers(1, n_classes)])

    def rung(self, low, high):
        return pick(self.rng, int, np.int64)(self.rng.integers(low, high))

    def spoilt(self, candidate):
        name = pick(self.rng, *candidate._fields)
        value, number = getattr(candidate, name), pick(self.rng, *ODD_NUMBERS)
        if isinstance(value, np.ndarray):
            value = pick(self.rng, *ODD_ARRAYS)(value)
        elif name == "left_out":
            value = pick(self.rng, *ODD_CLASSES)
        else:
            value = pick(self.rng, (number, 0), (0, number), ()) if name == "unseen" else number
        return candidate._replace(**{name: value})


def arrays_of(from_fold):
    return {name: getattr(from_fold, name) for name in ("coordinates", "family", "unseen")}


def overwrite(values):
    for value in values:
        if isinstance(value, np.ndarray):
            value[...] = 7


def fit_and_check(kind, shipped, flaw, seed):
    """Fit with arbitrary solvers, check the certificate, and say what came of it."""
    rng = np.random.default_rng(seed)
    model, X, y, groups = problem(rng, kind, shipped, flaw)
    solvers = Solvers(rng, shipped, flaw)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tight_fit, "FoldLearner", solvers.learner)
        patch.setattr(tight_fit, "propose_classifier", solvers.propose)
        patch.setattr(tight_fit, "propose_regressor", solvers.propose)
        try:
            model.fit(pick(rng, X, X, sparse.csr_array(X)), y, groups=groups)
        except (ValueError, TypeError, IndexError) as error:
            frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
            assert not any(frame.filename == __file__ for frame in frames[1:]), error
            assert not hasattr(model, "certificate_")
            return "raised"

    masks = [mask for mask, *_ in solvers.answers]
    assert np.sum(masks, axis=0).max() == 1
    (side,) = [n for n, mask in enumerate(masks) if (mask == model.certified_rows_).all()]
    (fold, from_fold), (mask, candidate, posterior) = solvers.folds[side], solvers.answers[side]
    np.testing.assert_array_equal(fold.toarray() if sparse.issparse(fold) else fold, X[~mask])
    units = np.arange(N_ROWS) if groups is None else groups
    assert not set(units[mask]) & set(units[~mask])

    again = Recomputation(model, X, y, units, from_fold, len(masks))
    certificate = model.certificate_
    with np.errstate(divide="ignore"):  # a singular covariance is infinitely far from the prior
        due = (again.classifier if kind is Classifier else again.regressor)(candidate, posterior)
    found = {f"class {label}": bound for label, bound in (certificate.class_bounds or {}).items()}
    found |= {name: getattr(certificate, name) for name in due.keys() - found.keys()}
    assert found == pytest.approx(due, rel=1e-6, abs=1e-12 * due["bound"])
    assert certificate.n_samples == again.m
    assert certificate.verify(model)
    return "vacuous" if certificate.is_vacuous else "useful"


@pytest.mark.slow
@may_be_vacuous
@pytest.mark.parametrize(
    ("kind", "shipped"),
    [
        (Classifier, FoldFit),
        (Classifier, LatticePoint),
        (Classifier, Posterior),
        (Regressor, FoldFit),
        (Regressor, Posterior),
    ],
)
def test_the_certificate_is_the_recomputed_one_or_the_fit_raises(kind, shipped):
    flaws = [None, None, "candidate", "posterior", "type"] * 10
    results = Counter(
        fit_and_check(kind, shipped, flaw, 100 + seed) for seed, flaw in enumerate(flaws)
    )
    # A value between two rungs has no weight, and is too rare a draw to be left to chance.
    for name in [name for name in shipped._fields if name != "left_out"]:
        results.update(fit_and_check(kind, shipped, name, seed) for seed in range(3))
    # Raising, or a bound at its ceiling, would pass whatever the core had charged.
    assert results["useful"] > results.total() / 3, results
    assert results["raised"], results


@may_be_vacuous
@pytest.mark.parametrize(
    ("shipped", "flaw"), [(LatticePoint, "some classes"), (Posterior, "underflow")]
)
def test_classes_left_out_and_rows_that_underflow_are_certified_as_recomputed(shipped, flaw):
    results = Counter(fit_and_check(Classifier, shipped, flaw, seed) for seed in range(12))
    assert results["useful"] >= 3 and not results["raised"], results


@pytest.mark.parametrize("classes", ODD_CLASSES, ids=str)
def test_only_a_proper_set_of_classes_can_be_left_out(classes):
    assert {fit_and_check(Classifier, LatticePoint, classes, seed) for seed in range(4)} == {
        "raised"
    }


@pytest.mark.parametrize("fault", FAULTY_PRIORS)
def test_a_prior_that_does_not_fit_the_problem_is_refused(fault):
    for seed, shipped in enumerate(2 * [FoldFit, LatticePoint, Posterior]):
        assert fit_and_check(Classifier, shipped, fault, seed) == "raised"
