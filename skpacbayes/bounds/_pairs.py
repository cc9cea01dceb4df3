"""The tail of a mean over all pairs from two samples, such as the area under a ROC curve."""

import math

import numpy as np
from scipy.special import gammaln

from .._checks import check_count, check_number, complexity
from ._binomial import largest_risk
from ._rounding import ROUNDING


def pair_tail_bound(*, n_errors: float, n_samples: int, kl: float, delta: float) -> float:
    """Bound the mean R of a loss in [0, 1] on pairs, from a two-sample U-statistic U.

    Let n = ``n_samples`` be the size of the smaller sample, and u = ``n_errors`` be n·U. With
    probability at least 1 − δ·exp(−kl), for B ~ Binomial(n, R) and every t > u::

        E (t − B)₊ / (t − u) > δ·exp(−kl)

    The result is the largest R that this allows, rounded up. It is never above Hoeffding's bound
    in kl form. The manual's page "Why the metrics' bounds hold" has the proof.
    """
    n = check_count("n_samples", n_samples)
    errors = check_number("n_errors", n_errors, 0, n, closed="both")
    nats = complexity(kl, delta)
    if errors == n or math.isinf(nats):
        return 1.0
    reach = 50 + int(12 * math.sqrt(errors))
    first = max(0, int(errors) - reach)
    counts = np.arange(first, min(n, int(errors) + reach), dtype=float)
    # Lowering the level by more than the sums' rounding error can only raise the limit.
    nats += ROUNDING * (math.lgamma(n + 1) + len(counts) * (nats + 1))
    log_choose = math.lgamma(n + 1) - gammaln(counts + 1) - gammaln(n - counts + 1)
    # For r ≥ u/n the first term kept bounds each one left out, and its hinge, up to this factor.
    log_choose[0] += 2 * math.log(first + 1)
    above = counts + 1 > errors
    log_gaps = np.log(counts[above] + 1 - errors)

    def excess(risk: float) -> float:
        terms = log_choose + counts * math.log(risk) + (n - counts) * math.log1p(-risk)
        # E (t − B)₊ is the sum of P(B ≤ k) over k < t.
        hinges = np.logaddexp.accumulate(np.logaddexp.accumulate(terms))
        return float(np.min(hinges[above] - log_gaps)) + nats

    return largest_risk(excess, errors / n, 1 - ROUNDING)
