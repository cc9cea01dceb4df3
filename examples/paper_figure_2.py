"""Reproduce the paper's Figure 2: the choice of α, and informed priors, for the 0-1 loss.

Usage: python paper_figure_2.py [path of the PNG]

The paper takes α from Lemma A.1 after seeing the rows, which its propositions do not allow. So each
such curve is drawn beside one that picks α from a charged grid, and beside this library's default.
"""

import math
import sys
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.special import ndtr
from sklearn.linear_model import LogisticRegression

from skpacbayes import PACBayesLogisticClassifier, bounds

Floats = NDArray[np.float64]
Sample = tuple[Floats, NDArray[np.bool_]]

TRUTH = np.array([3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3])
SIZES, TEST_SIZE = (100, 300, 1000, 2000, 5000, 10_000, 30_000, 100_000), 100_000
PRIOR_VARIANCE, PENALTY, DELTA = 0.5, 0.01, 0.05
ALPHAS = np.linspace(0, 1, 17)  # the grid of the paper's Section 6


class Curves(NamedTuple):
    """One posterior's bounds, and its Gibbs risk on fresh rows."""

    half: float  # at α = ½
    lemma: float  # at Lemma A.1's α
    charged: float  # at the best α of the grid, which is paid for
    joint: float  # the same, with the posterior's variance chosen together with α
    test: float


class Result(NamedTuple):
    """Everything that is measured on one sample."""

    normalised: Curves
    naive: Curves
    informed: Curves
    default: float
    default_test: float


def draw_rows(n_samples: int, rng: np.random.Generator) -> Sample:
    """Draw standard normal features, labelled without noise."""
    X = rng.standard_normal((n_samples, len(TRUTH)))
    return X, X @ TRUTH > 0


def fit_mean(X: Floats, y: NDArray[np.bool_]) -> Floats:
    """Solve the paper's equation (2)."""
    # scikit-learn's default penalty on rescaled features is the paper's λ.
    unit = (PENALTY * len(y)) ** -0.5
    return unit * LogisticRegression(fit_intercept=False, tol=1e-8).fit(unit * X, y).coef_[0]


def margins(mean: Floats, sample: Sample) -> Floats:
    """Under N(mean, σ² I), a row is misclassified with probability Φ(−margin/σ)."""
    X, y = sample
    return np.where(y, 1, -1) * (X @ mean) / np.linalg.norm(X, axis=1)


def curves(mean: Floats, centres: list[Floats], train: Sample, test: Sample) -> Curves:
    """Return Proposition A.1 for one prior centre, or Proposition A.2 for one on each half."""
    m, d, n_parts = len(train[1]), len(mean), len(centres)
    size, level = m // n_parts, DELTA / n_parts

    def bound(risk: float, kls: list[float], alphas: list[float]) -> float:
        if n_parts == 1:
            return bounds.bounded_loss_bound(
                empirical_risk=risk, kl=kls[0], n_samples=m, alpha=alphas[0], delta=DELTA
            )
        return bounds.split_bounded_loss_bound(
            empirical_risk=risk, kl=kls, n_samples=(size, size), alpha=alphas, delta=DELTA
        )

    def charged(risk: float, kls: list[float]) -> float:
        paid = [kl + math.log(len(ALPHAS)) for kl in kls]
        return min(bound(risk, paid, [alpha] * n_parts) for alpha in ALPHAS)

    # As in the paper, the posterior's variance is chosen first, at α = ½.
    candidates, margin = [], margins(mean, train)
    for j in range(1, int(math.log2(m)) + 1):
        std, ratio = 2 ** (-j / 2), 2**-j / PRIOR_VARIANCE
        spread = d * (ratio - 1 - math.log(ratio))
        kls = [(spread + np.sum((mean - centre) ** 2) / PRIOR_VARIANCE) / 2 for centre in centres]
        risk = float(ndtr(-margin / std).mean())
        candidates.append((bound(risk, kls, [0.5] * n_parts), risk, kls, std))
    half, risk, kls, std = min(candidates)

    lemma = [bounds.optimal_alpha(kl=kl, n_samples=size, delta=level) for kl in kls]
    return Curves(
        half=half,
        lemma=bound(risk, kls, lemma),
        charged=charged(risk, kls),
        joint=min(charged(*candidate[1:3]) for candidate in candidates),
        test=float(ndtr(-margins(mean, test) / std).mean()),
    )


def evaluate(train: Sample, test: Sample) -> Result:
    """Follow Appendix B on one sample."""
    X, y = train
    mean, origin, middle = fit_mean(X, y), np.zeros(X.shape[1]), len(y) // 2
    centres = [fit_mean(X[middle:], y[middle:]), fit_mean(X[:middle], y[:middle])]
    model = PACBayesLogisticClassifier(delta=DELTA).fit(X, y)
    return Result(
        normalised=curves(mean / np.linalg.norm(mean), [origin], train, test),
        naive=curves(mean, [origin], train, test),
        informed=curves(mean, centres, train, test),
        default=model.generalisation_bound_,
        default_test=1 - model.score(*test),
    )


def plot(results: list[Result], path: str) -> None:
    """Draw the two panels."""
    figure = Figure(figsize=(9, 5.2), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    left.loglog(SIZES, [row.normalised.half for row in results], "C7", label="α = ½")
    for axes, name, label, colour in [
        (left, "normalised", "optimised α", "C0"),
        (right, "naive", "naive prior", "C0"),
        (right, "informed", "informed priors", "C1"),
    ]:
        _, lemma, charged, _, test = zip(*(getattr(row, name) for row in results), strict=True)
        axes.loglog(SIZES, lemma, colour, label=label)
        axes.loglog(SIZES, charged, f"{colour}--", label="   grid charged")
        axes.loglog(SIZES, test, f"{colour}:", label="   Gibbs test risk")
    for axes in (left, right):
        axes.loglog(SIZES, [row.default for row in results], "C2", label="default bound")
        axes.loglog(SIZES, [row.default_test for row in results], "C2:", label="   test risk")
        axes.axhline(0.1, color="0.85", linewidth=1, zorder=0)
        axes.set_xlabel("rows, m")
        axes.legend(loc="lower left", fontsize="small")
    left.set(title="The choice of α, with the normalisation trick", ylabel="error rate")
    right.set(title="Naive and informed priors, without it")
    figure.savefig(path, dpi=90)


def verdict(claim: str, holds: list[bool]) -> None:
    """Print the sample sizes at which a claim holds."""
    sizes = ", ".join(str(m) for m, true in zip(SIZES, holds, strict=True) if true)
    where = "holds at every m" if all(holds) else f"holds only at m = {sizes}"
    print(f"  {claim}: {where if sizes else 'fails at every m'}")


def main() -> None:
    """Run the experiments, print their numbers and verdicts, and save the figure."""
    rng = np.random.default_rng(0)
    test = draw_rows(TEST_SIZE, rng)
    rows = [evaluate(draw_rows(m, rng), test) for m in SIZES]

    print(f"{'m':>20}" + "".join(f"{m:>8}" for m in SIZES))
    names = [f"{group} {curve}" for group in Result._fields[:3] for curve in Curves._fields]
    table = np.array([np.hstack(row) for row in rows]).T
    for name, values in zip([*names, "default bound", "default test"], table, strict=True):
        print(f"{name:>20}" + "".join(f"{value:>8.3f}" for value in values))

    for curve, title in {
        "lemma": "The paper's claims:",
        "charged": "With the grid charged:",
        "joint": "With the grid charged, and the posterior's variance chosen together with α:",
    }.items():
        normalised, naive, informed = (
            np.array([getattr(row[group], curve) for row in rows]) for group in range(3)
        )
        half = np.array([row.normalised.half for row in rows])
        print(title)
        verdict("an optimised α is tighter than α = ½", list(normalised < half))
        verdict("its bound is under 10%", list(normalised < 0.1))
        verdict("informed priors are tighter than the naive one", list(informed < naive))
        verdict("the normalisation trick beats informed priors", list(normalised < informed))
    path = sys.argv[1] if len(sys.argv) > 1 else "paper_figure_2.png"
    plot(rows, path)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
