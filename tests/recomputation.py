"""A tight certificate, worked out again from the manual's formulas in plain NumPy and SciPy.

It shares no arithmetic with the package. Ladders and the fold's fits' weights are read as data.
"""

import itertools
import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy import optimize, special

from skpacbayes._core.ladders import cap_ladder
from skpacbayes._linear.trusted import ladders

EPS = np.finfo(float).eps
N_LEVELS, N_CHORDS = 4096, 24
UNDERFLOW = 1e-140  # a score's standard deviation counts as lost from here down
STEPS = {
    1: [(1, 3 - math.sqrt(2)), (1 / 2, 11 / 8), (1 / 4, 39 / 32)],
    2: [(1, 1.4143), (1 / 2, 11 / 8), (1 / 4, 39 / 32)],
}


def cauchy_nats(centre, scale):
    """Return −log of a Cauchy law's mass on centre ± ½, by Simpson's rule where it is tiny."""
    centre = abs(float(centre))
    if max(centre, scale) < 1000:
        mass = math.atan((centre + 0.5) / scale) - math.atan((centre - 0.5) / scale)
    else:
        mass = scale / (scale**2 + (centre + np.array([-0.5, 0, 0.5])) ** 2) @ [1, 4, 1] / 6
    return -math.log(mass / math.pi)


def rung(ladder, j):
    """Return a rung's value and its charge."""
    assert isinstance(j, Integral), f"{j!r} has no weight on a ladder"
    nats = cauchy_nats(j, ladder.width / ladder.step) - math.log1p(
        ladder.lean * min(max(int(j), -1), 1)
    )
    return ladder.guess * math.exp(ladder.step * j), nats


def lattice_nats(k, intercept):
    assert (k == np.round(k)).all(), "only integers have a mass"
    features = np.abs(k[:, :-1] if intercept else k)
    size, used, total = features.size, np.count_nonzero(features), features.sum()
    # B(s + 1, n + 1) = s! / ((n + 1) … (n + s + 1)), which keeps its digits for a huge n.
    nats = used * math.log(2) + sum(
        np.log(n + np.arange(1, used + 2)).sum() - math.lgamma(used + 1)
        for n in (size - used, total - used)
    )
    if intercept:
        square = np.sum(features**2) * (1 if len(k) == 1 else 2 / len(k))
        offsets = k[:, -1] if len(k) == 1 else k[1:, -1] - k[0, -1]
        nats += sum(cauchy_nats(each, 0.35 * max(1, square) ** 0.5) for each in offsets)
    return nats


def log_tail(values, r):
    """Return log P(Σ (vⱼ − r) Eⱼ > 0) for standard exponentials, as a race between the two signs.

    An exponential has no memory, so of one term of each sign, the positive one outlasts the other
    with the odds of their sizes. The positive terms win if the negative ones run out first.
    """
    up, down = values[values > r] - r, r - values[values < r]
    wins = np.zeros(len(up))
    for size in down:
        stay, fall = np.log(up / (up + size)), np.cumsum(np.log(size / (up + size)))
        wins = fall + np.logaddexp.accumulate(stay + wins - fall)
    return wins[-1]


def exact_tail(losses, ceiling, nats):
    """Return the exact tail's bound, for losses rounded up onto the certificate's grid."""
    if not len(losses):
        return ceiling
    levels = np.ceil(N_LEVELS * np.sqrt(losses / ceiling) * (1 + 1e-15))
    values = np.append(np.minimum(levels / N_LEVELS, 1) ** 2, 1)
    if log_tail(values, 1 - 1e-9) + nats > 0:
        return ceiling
    root = optimize.brentq(lambda r: log_tail(values, r) + nats, 0, 1 - 1e-9, rtol=1e-9)
    return ceiling * root


def catoni(losses, nats):
    """Return the tight bound on an error rate, at the best rung of its rates."""
    if not (m := len(losses)):
        return 1.0
    ladder = ladders.temperature_ladder(m)
    return min(
        (1 - math.exp(-value * losses.mean() - (nats + charge) / m)) / (1 - math.exp(-value))
        for value, charge in (rung(ladder, j) for j in range(-18, 10))
        if value <= ladders.MAX_TEMPERATURE
    )


def left_out_nats(classes, n_classes):
    """Return the charge of a lattice point's form, by listing all the forms that have a mass."""
    if not len(classes):
        return -math.log(0.999)
    sets = list(itertools.combinations(range(n_classes), len(classes)))
    assert len(classes) < n_classes and tuple(sorted(classes)) in sets, f"{classes} has no mass"
    return -math.log(0.001 / (n_classes - 1) / len(sets))


def piecewise_mean(knots, values, beyond, mean, std):
    """Return E f(mean + std·Z), for an f that joins the points and is ``beyond`` outside them."""
    z = np.clip((knots - mean[:, None]) / np.maximum(std, 1e-200)[:, None], -40, 40)
    mass, density = np.diff(special.ndtr(z)), np.diff(np.exp(-z * z / 2)) / math.sqrt(2 * math.pi)
    widths = np.diff(knots)
    slopes = np.diff(values) / np.where(widths > 0, widths, np.inf)
    moment = (mean[:, None] - knots[..., :-1]) * mass - std[:, None] * density
    inside = (values[..., :-1] * mass + slopes * moment).sum(axis=1)
    return inside + beyond[0] * special.ndtr(z[:, 0]) + beyond[1] * special.ndtr(-z[:, -1])


@dataclass
class Recomputation:
    """The certificate that is due to a fitted ``model``, given what its solvers answered."""

    model: object
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray  # a label for each row, distinct if there are no groups
    from_fold: object
    n_sides: int

    def __post_init__(self):
        self.rows = self.model.certified_rows_
        self.m = len(set(self.groups[self.rows]))
        # An intercept may all but cancel the target's centre, and so lose its digits.
        self.cancelled = 1e-12 * abs(self.from_fold.coordinates.target_centre)
        self.informed = self.from_fold.fit is not None
        self.base_nats = math.log(self.n_sides / self.model.delta)
        self.leaving = self.informed * sum(ladders.LEAVING.values())

    def unit_means(self, losses, among=True):
        rows = self.rows & among
        units = np.unique(self.groups[rows], return_inverse=True)[1]
        return np.bincount(units, losses[rows]) / np.bincount(units)

    def frame(self, unseen=None):
        """Return the affine map from the prior's weights to the user's, and its scales' charge."""
        fold, coordinates, nats = self.from_fold, self.from_fold.coordinates, 0.0
        scale, unit = coordinates.scale.copy(), coordinates.target_scale
        if unseen is not None and len(fold.unseen):
            scale[fold.unseen], nats = rung(ladders.UNSEEN_SCALES, unseen[0])
        if unseen is not None and fold.unseen_target:
            unit, charge = rung(ladders.UNSEEN_SCALES, unseen[1])
            nats += charge
        matrix, shift = np.diag(1 / scale), np.zeros(len(scale))
        if coordinates.intercept:
            matrix = np.block([[matrix, shift[:, None]], [-coordinates.centre / scale, 1]])
            shift = np.append(shift, coordinates.target_centre)
        return unit * matrix, shift, unit, nats

    @property
    def design(self):
        return np.column_stack([self.X, np.ones(len(self.X))][: 1 + self.model.fit_intercept])

    @property
    def shape(self):
        shape = self.from_fold.family.shape
        return np.diag(shape) if shape.ndim == 1 else shape

    def ships(self, weights, factor=1.0):
        """Check that the model has these weights, which are those of the user's features."""
        model = self.model
        shipped = np.column_stack([np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)])
        assert not shipped[:, weights.shape[1] :].any()
        assert_close(shipped[:, : weights.shape[1]], factor * weights, self.cancelled)

    def rounding(self, weights):
        size, d = np.abs(weights).max(axis=0), self.X.shape[1]
        reach = np.abs(self.X) + np.abs(self.from_fold.coordinates.centre)
        total = (reach @ size[:d]).max() + size[d:].sum()
        return (np.count_nonzero(size[:d]) + 4) * EPS / 2 * total

    def fold_fit(self, candidate):
        assert isinstance(candidate.penalty, Integral)
        assert candidate.penalty in ladders.PENALTY_RUNGS
        key = candidate.penalty, bool(candidate.balanced)
        (weights, largest), (matrix, shift, unit, _) = self.from_fold.fit(*key), self.frame()
        nats = self.base_nats + sum(
            ladders.penalty_charges(*key, not hasattr(self.model, "classes_")).values()
        )
        return weights @ matrix.T + shift, largest * unit, nats

    def lattice_point(self, candidate):
        k, (matrix, _, _, nats) = np.array(candidate.k, float), self.frame(candidate.unseen)
        family, step = self.from_fold.family, 1.0
        assert k.shape == family.mean.shape
        if self.informed:
            step, charge = rung(ladders.LATTICE_STEPS, candidate.step)
            nats += charge + self.leaving
        elif not (k[:, self.from_fold.unseen].any() or family.mean.any() or family.shape.ndim > 1):
            nats = 0.0
        weights = family.mean + step * (k - (len(k) > 1) * k.mean(axis=0)) @ self.shape.T
        size = np.linalg.norm(weights)
        calibrations = ladders.calibration_ladder(1 if self.informed or not size else 3 / size)
        nats += left_out_nats(candidate.left_out, len(self.model.classes_))
        weights = weights @ matrix.T
        if len(candidate.left_out):
            weights = self.without_classes(weights, candidate.left_out, 1e4 / calibrations.guess)
        self.ships(weights, rung(calibrations, candidate.calibration)[0])
        return self.base_nats + nats + lattice_nats(k, self.model.fit_intercept)

    def without_classes(self, weights, classes, gap):
        """Return the weights, intercepts included, that hold these classes ``gap`` behind."""
        assert not np.isin(self.model.predict(np.vstack([self.X, 30 * self.X])), classes).any()
        weights = np.pad(weights, [(0, 0), (0, int(not self.model.fit_intercept))])
        behind = np.append(np.zeros(self.X.shape[1]), -gap)
        if len(weights) == 1:
            return behind[None] * (1 if 1 in classes else -1)
        out = np.isin(range(len(weights)), classes)
        return np.where(out[:, None], weights[~out][0] + behind, weights)

    def gaussian(self, candidate, *, scale_free):
        """Return a posterior's mean, its scores' means and spreads, and its complexity."""
        (matrix, shift, _, nats), centre = self.frame(candidate.unseen), self.from_fold.family.mean
        mean, factors = np.array(candidate.mean, float), np.array(candidate.factor, float)
        factors = factors if factors.ndim == 3 else np.array([*map(np.diag, factors)])
        weights, spreads, base = mean @ matrix.T + shift, matrix @ factors, matrix @ self.shape
        posterior, prior = self.model.posterior_, self.model.prior_
        assert_close(posterior.mean, weights, self.cancelled)
        assert_close(posterior.covariance(), spreads @ spreads.transpose(0, 2, 1))
        variance = prior.std.flat[0] ** 2 / (base[0] @ base[0])
        assert_close(prior.mean, centre @ matrix.T + shift, self.cancelled)
        assert_close(prior.covariance(), np.array([variance * base @ base.T] * len(mean)))
        if self.informed or centre.any() or not scale_free:
            ladder = ladders.variance_ladder(1 if self.informed else 0.5 / mean.size, mean.size)
            value, charge = rung(ladder, round(math.log(variance / ladder.guess) / ladder.step))
            assert_close(variance, value)
            nats += charge
        whiten = np.linalg.inv(self.shape) / math.sqrt(variance)
        singular = np.linalg.svd(whiten @ factors, compute_uv=False)
        distance = np.sum(((mean - centre) @ whiten.T) ** 2)
        kl = (distance + np.sum(singular**2 - 1 - 2 * np.log(singular))) / 2
        std = np.linalg.norm(self.design @ spreads, axis=2)
        return weights, weights @ self.design.T, std, self.base_nats + nats + kl

    def classifier(self, candidate, posterior):
        y, labels = self.y, self.model.classes_
        weights, scores, std, nats = self.gaussian(posterior, scale_free=True)
        if len(labels) == 2:
            chance = special.ndtr((1 - 2 * y) * scores[0] / np.maximum(std[0], UNDERFLOW))
            chance[std[0] <= UNDERFLOW] = 1
        else:
            own = y, np.arange(len(y))
            spread = np.maximum(np.hypot(std[own], std), UNDERFLOW)
            right = special.ndtr((scores[own] - scores) / spread) * (spread > UNDERFLOW)
            chance = 1 - np.where(labels[:, None] == y, 1, right).prod(axis=0)
        chance = np.where(self.design.any(axis=1), chance, y != 0)  # a row of zeros is a sure tie
        wrong, shared = (self.model.predict(self.X) != y).astype(float), math.log(len(labels))
        figures = {
            "gibbs_bound": min(1, catoni(self.unit_means(chance), nats)),
            "empirical_risk": self.unit_means(wrong).mean(),
        }
        if candidate is posterior:
            assert self.model.predictor == "mean" and candidate.calibration > 0
            self.ships(weights, candidate.calibration)
            shift = 2 * self.rounding(weights) / std[:, self.rows].min()
            factor = 1 / special.ndtr(-min(shift, 30) * self.from_fold.coordinates.centre.any())

            def bound(among, charge):
                return min(1, factor * catoni(self.unit_means(chance, among), nats + charge))
        else:
            assert self.model.predictor == "rounded"
            if hasattr(candidate, "k"):
                nats = self.lattice_point(candidate)
            else:
                weights, _, nats = self.fold_fit(candidate)
                self.ships(weights)

            def bound(among, charge):
                return exact_tail(self.unit_means(wrong, among), 1, nats + charge)

        classes = {f"class {label}": bound(y == label, shared) for label in labels}
        return {**figures, **classes, "bound": bound(True, 0)}

    def regressor(self, candidate, posterior):
        model, limits = self.model, self.model.target_range
        power = 2 if model.loss == "squared_error" else 1
        declared = limits[1] - limits[0] if limits else model.loss_cap
        weights, (mean,), (std,), nats = self.gaussian(posterior, scale_free=False)
        gibbs, cap = self.gibbs_bound(posterior, mean, std, nats, declared, power)
        gibbs_weights, covered = weights, cap
        if candidate is posterior:
            bound, _ = self.gibbs_bound(posterior, mean, std, nats + self.leaving, declared, power)
            ends = np.array(limits or ())
            predictions = piecewise_mean(ends, ends, ends, mean, std) if limits else mean
        else:
            weights, largest, nats = self.fold_fit(candidate)
            predictions = np.clip(self.design @ weights[0], *(limits or (-np.inf, np.inf)))
            if declared == "auto":
                cap, charge = rung(cap_ladder(largest), candidate.cap)
                nats += charge
        self.ships(weights)
        assert_close(model.predict(self.X), predictions, self.rounding(weights) + self.cancelled)
        assert 0 < cap <= covered * (1 + 1e-9)
        losses = self.unit_means(np.minimum(np.abs(model.predict(self.X) - self.y), cap) ** power)
        if candidate is not posterior:
            bound = exact_tail(losses, cap**power, nats)
        slope = power * cap ** (power - 1)
        return {
            "bound": min(cap**power, bound + slope * self.rounding(weights)),
            "gibbs_bound": min(cap**power, gibbs + slope * self.rounding(gibbs_weights)),
            "empirical_risk": losses.mean(),
            **({} if limits else {"loss_cap": cap}),
        }

    def gibbs_bound(self, posterior, mean, std, nats, cap, power):
        """Return a regressor's tight bound and its cap, all in the target's own units."""
        limits, edge, height = self.model.target_range, 1, 1
        if not limits:
            edge, height = STEPS[power][posterior.step]
            nats -= math.log(ladders.STEP_WEIGHTS[posterior.step])
        if cap == "auto":
            ladder = ladders.rate_ladder(self.m, self.from_fold.errors, power)
            rate, charge = rung(ladder, posterior.rate)
            rate /= self.frame(posterior.unseen)[2] ** power
            cap = (ladders.CEILING_FILL / rate) ** (1 / power) / height
        else:
            temperature, charge = rung(ladders.temperature_ladder(self.m), posterior.rate)
            rate = -math.expm1(-temperature) / (height * cap) ** power
        assert 0 < rate * (height * cap) ** power < 1

        def log_loss(error):
            return -np.log1p(-rate * error**power)

        # Chords of a convex function lie above it, wherever their knots are.
        values = log_loss(edge * cap) * np.linspace(0, 1, N_CHORDS * power + 1) ** (2 * power)
        half = (-np.expm1(-values) / rate) ** (1 / power)
        knots = np.concatenate([-half[:0:-1], half])
        if limits:
            knots = np.clip(knots, limits[0] - self.y[:, None], limits[1] - self.y[:, None])
        values = np.interp(np.abs(knots), half, log_loss(half))
        beyond = values.T[[0, -1]] if limits else [log_loss(height * cap)] * 2
        terms = self.unit_means(piecewise_mean(knots, values, beyond, mean - self.y, std))
        return -math.expm1(-terms.mean() - (nats + charge) / self.m) / rate, cap


def assert_close(actual, expected, allowance=0.0):
    expected = np.reshape(expected, np.shape(actual))
    atol = 1e-7 * np.abs(expected).max() + allowance
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol, equal_nan=False)
