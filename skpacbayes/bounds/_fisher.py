"""Fisher's rule for independent tests, on a grid of levels."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, logsumexp

# Stored certificates rest on it. A finer grid would narrow two tests' margin by under 3%.
N_STEPS = 16


def fisher_step(n_tests: int, nats: float) -> float:
    """Return a step h at which independent tests pass `N_STEPS` steps with chance exp(−nats).

    A test passes j steps if its p-value is at most exp(−jh). That number is at most geometric, so
    the total is at most negative binomial. The manual's page "Why the metrics' bounds hold" has
    the proof.
    """
    n, stops = N_STEPS + n_tests - 1, np.arange(n_tests)
    log_choose = gammaln(n + 1) - gammaln(stops + 1) - gammaln(n - stops + 1)

    def excess(step: float) -> float:
        terms = log_choose + stops * math.log(-math.expm1(-step)) - (n - stops) * step
        return float(logsumexp(terms)) + nats

    low, high = 1e-6, (nats + n) / N_STEPS
    if math.isinf(nats) or excess(low) <= 0:
        return high
    return float(brentq(excess, low, high, xtol=1e-13)) * (1 + 1e-9) + 1e-12
