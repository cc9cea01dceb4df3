"""Certify an unbounded loss of your own: here, the squared error of a linear model.

The recipe needs an envelope K(‖h‖) of the loss, a Gaussian posterior, and that posterior's
empirical risk in closed form. No Monte Carlo estimate enters the certificate.
"""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from skpacbayes import bounds

Floats = NDArray[np.float64]

# Everything here is fixed before the rows are seen. The data obey ‖x‖ ≤ 1 and |y| ≤ 1 by design.
N_SAMPLES, DIMENSION = 200_000, 3
PRIOR_VARIANCE, DELTA = 0.25, 0.05
ALPHAS, CAPS = (0.5, 0.55, 0.6), (2.0, 3.0, 4.0, 6.0)


def max_loss(norm: Floats) -> Floats:
    """K: the squared error (h·x − y)² is at most (‖h‖ + 1)²."""
    return (norm + 1) ** 2


def draw_rows(n_samples: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draw features on the unit sphere, and a noisy linear target."""
    X = rng.standard_normal((n_samples, DIMENSION))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    return X, X @ [0.6, -0.3, 0.2] + rng.uniform(-0.3, 0.3, n_samples)


def main() -> None:
    """Fit by least squares, certify, and compare with the risk on fresh rows."""
    rng = np.random.default_rng(0)
    X, y = draw_rows(N_SAMPLES, rng)

    # The posterior N(mean, variance·I) may depend on the rows in any way.
    mean, variance = np.linalg.lstsq(X, y, rcond=None)[0], 1e-4
    norm, ratio = float(np.linalg.norm(mean)), variance / PRIOR_VARIANCE
    kl = (DIMENSION * (ratio - 1 - math.log(ratio)) + norm**2 / PRIOR_VARIANCE) / 2
    gibbs_risk = float(np.mean((X @ mean - y) ** 2 + variance * np.sum(X**2, axis=1)))

    def log_moment(alpha: float, cap: float | None) -> float:
        return bounds.gaussian_log_moment(
            max_loss=max_loss,
            prior_variance=PRIOR_VARIANCE,
            dimension=DIMENSION,
            n_samples=N_SAMPLES,
            alpha=alpha,
            loss_cap=cap,
        )

    def certify(alpha: float, cap: float) -> float:
        tail = bounds.gaussian_tail_moment(
            max_loss=max_loss,
            posterior_variance=variance,
            dimension=DIMENSION,
            loss_cap=cap,
            centre_norm=norm,
        )
        return bounds.softened_bound(
            # Softening never raises a loss, so the plain risk may stand for the softened one.
            empirical_softened_risk=gibbs_risk,
            tail_moment=tail,
            # The best (α, cap) is chosen with the rows, so the grid is paid for.
            kl=kl + math.log(len(ALPHAS) * len(CAPS)),
            log_moment=log_moment(alpha, cap),
            n_samples=N_SAMPLES,
            alpha=alpha,
            delta=DELTA,
        )

    bound, alpha, cap = min((certify(a, s), a, s) for a, s in itertools.product(ALPHAS, CAPS))
    X_test, y_test = draw_rows(100_000, rng)

    print(f"Theorem 3.3's log moment is {log_moment(alpha, None)}, as K is quadratic.")
    print(f"Theorem 4.1 softens K. Its best grid point is alpha = {alpha}, cap = {cap}.")
    # The loss is convex in h, so by Jensen the Gibbs bound covers the posterior's mean.
    print(f"Mean squared error (delta = {DELTA}):")
    print(f"  certified bound      {bound:.4f}")
    print(f"  on fresh rows        {np.mean((X_test @ mean - y_test) ** 2):.4f}")
    print(f"  always predicting 0  {np.mean(y_test**2):.4f}")


if __name__ == "__main__":
    main()
