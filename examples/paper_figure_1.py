"""Reproduce the paper's Figure 1: Theorem 5.1 for linear regression, at d = 10 and d = 50.

Usage: python paper_figure_1.py [path of the PNG]

The paper picks α after seeing the rows, which its theorem does not allow. So its curve is drawn
beside the same curve with the grid of α charged, and beside this library's default bound.
"""

import math
import sys
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import erf, ndtr, ndtri

from skpacbayes import PACBayesLinearRegressor, bounds

Floats = NDArray[np.float64]

DIMENSIONS, SIZES, TEST_SIZE = (10, 50), (100, 300, 1000, 3000, 10_000, 30_000), 20_000
HALF_SIDE, STD, PENALTY, DELTA = 10.0, 5.0, 0.01, 0.05


class Result(NamedTuple):
    """The bounds and the measured risks for one sample."""

    half: float  # Theorem 5.1 at α = ½
    step_8: float
    step_16: float
    charged: float  # step 16, with its 17 values of α paid for
    test: float  # the Gibbs risk of the posterior behind step_16
    default: float
    default_test: float


def truncated_normal(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Draw from N(0, STD²), truncated to the hypercube."""
    edge = ndtr(-HALF_SIDE / STD)
    return STD * ndtri(rng.uniform(edge, 1 - edge, shape))


def draw_rows(truth: Floats, n_samples: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The paper's target √⟨h*, x⟩ is undefined for half the rows, so this takes √|⟨h*, x⟩|."""
    X = truncated_normal((n_samples, len(truth)), rng)
    return X, np.sqrt(np.abs(X @ truth))


def fit_mean(X: Floats, y: Floats) -> Floats:
    """Fit L2-penalised least absolute deviations, with the corner of |r| slightly rounded."""

    def objective(h: Floats) -> tuple[float, Floats]:
        residual = X @ h - y
        length = np.sqrt(residual**2 + 1e-4)
        value = length.mean() + PENALTY * h @ h / 2
        return value, (residual / length) @ X / len(y) + PENALTY * h

    return minimize(objective, np.zeros(X.shape[1]), jac=True, method="L-BFGS-B").x


def gibbs_risk(residual: Floats, norms: Floats, variance: float) -> float:
    """Return the mean absolute error under N(mean, variance·I), in closed form."""
    std = math.sqrt(2 * variance) * norms
    z = residual / std
    return float(np.mean(residual * erf(z) + std * np.exp(-z * z) / math.sqrt(math.pi)))


def evaluate(X: Floats, y: Floats, X_test: Floats, y_test: Floats) -> Result:
    """Follow Section 6 on one sample."""
    m, d = X.shape
    # B = e√d and C = √(cde) are equal, since both hypercubes have the same half-side.
    norm_bound = target_bound = HALF_SIDE * math.sqrt(d)
    mean = fit_mean(X, y)
    residual, norms = X @ mean - y, np.linalg.norm(X, axis=1)

    # One row for each α = i/16 and posterior variance σ₀²/2ʲ.
    candidates = []
    for i in range(17):
        size = {"feature_norm_bound": norm_bound, "n_samples": m, "alpha": i / 16}
        prior_variance = bounds.prior_variance_limit(**size) / 2
        for j in range(1, int(math.log2(m)) + 1):
            variance = prior_variance / 2**j
            bound = bounds.closed_form_bound(
                empirical_risk=gibbs_risk(residual, norms, variance),
                kl=(d * (2**-j - 1 + j * math.log(2)) + mean @ mean / prior_variance) / 2,
                target_bound=target_bound,
                prior_variance=prior_variance,
                dimension=d,
                delta=DELTA,
                **size,
            )
            candidates.append((bound, i, variance))
    best, _, variance = min(candidates)

    model = PACBayesLinearRegressor(target_range=(0, target_bound), delta=DELTA).fit(X, y)
    return Result(
        half=min(bound for bound, i, _ in candidates if i == 8),
        step_8=min(bound for bound, i, _ in candidates if i % 2 == 0),
        step_16=best,
        # The posterior's variance is free, so only α is charged: log 17 is added to KL.
        charged=min(bound + math.log(17) / m ** (i / 16) for bound, i, _ in candidates),
        test=gibbs_risk(X_test @ mean - y_test, np.linalg.norm(X_test, axis=1), variance),
        default=model.generalisation_bound_,
        default_test=float(np.abs(model.predict(X_test) - y_test).mean()),
    )


def plot(results: dict[int, list[Result]], path: str) -> None:
    """Draw one panel for each dimension."""
    curves = {
        "half": ("Theorem 5.1, α = ½", "C7", "-"),
        "step_8": ("Theorem 5.1, best α = i/8", "C0", "o"),
        "step_16": ("Theorem 5.1, best α = i/16", "C0", "-"),
        "charged": ("the same, grid charged", "C1", "--"),
        "test": ("test risk of its posterior", "C0", ":"),
        "default": ("default bound", "C2", "-"),
        "default_test": ("test risk of the default model", "C2", ":"),
    }
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    for axes, (d, rows) in zip(figure.subplots(1, 2, sharey=True), results.items(), strict=True):
        for name, (label, colour, style) in curves.items():
            values = [getattr(row, name) for row in rows]
            axes.loglog(SIZES, values, style, color=colour, markersize=4, label=label)
        axes.set(title=f"d = {d}", xlabel="rows, m", ylabel="mean absolute error")
        axes.label_outer()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=90)


def verdict(claim: str, holds: list[bool]) -> None:
    """Print in how many of its cases a claim holds."""
    word = "holds" if all(holds) else "holds in part" if any(holds) else "fails"
    print(f"  {claim}: {word} ({sum(holds)} of {len(holds)} cases)")


def main() -> None:
    """Run the experiment, print its numbers and verdicts, and save the figure."""
    results: dict[int, list[Result]] = {}
    print(f"{'d':>3}{'m':>7}" + "".join(f"{name:>13}" for name in Result._fields))
    for d in DIMENSIONS:
        rng = np.random.default_rng(d)
        truth = truncated_normal((d,), rng)
        test = draw_rows(truth, TEST_SIZE, rng)
        results[d] = [evaluate(*draw_rows(truth, m, rng), *test) for m in SIZES]
        for m, row in zip(SIZES, results[d], strict=True):
            print(f"{d:>3}{m:>7}" + "".join(f"{value:>13.2f}" for value in row))

    low, high = results.values()
    rows = low + high
    print("The paper's claims:")
    verdict("an optimised α is tighter than α = ½", [r.step_16 < r.half for r in rows])
    verdict("and still is with its grid charged", [r.charged < r.half for r in rows])
    verdict(
        "the bound grows with the dimension",
        [a.step_16 < b.step_16 for a, b in zip(low, high, strict=True)],
    )
    verdict("the bound is above the test risk", [r.test < r.step_16 for r in rows])
    path = sys.argv[1] if len(sys.argv) > 1 else "paper_figure_1.png"
    plot(results, path)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
