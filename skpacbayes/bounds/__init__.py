"""The inequalities, as pure functions: numbers in, a number out.

Theorem numbers are those of Haddouche, Guedj, Rivasplata and Shawe-Taylor, "PAC-Bayes unleashed:
generalisation bounds with unbounded losses" (2020, hal-02872173).

An argument means the same in every function that takes it:

| argument | in the formulas |
| --- | --- |
| `n_samples` | m, the number of rows: an integer |
| `delta` | δ, in (0, 1) |
| `alpha` | α. A larger value trusts the data more |
| `empirical_risk` | R_m(Q), or an upper bound on it |
| `kl` | KL(Q‖P), plus log(1/weight) for each choice from a weighted set, α, σ² and s included |
| `feature_norm_bound`, `target_bound` | B > 0 and C ≥ 0, in K(h) = B‖h‖ + C |
| `dimension` | N, the number of weights: an integer |
| `prior_variance` | σ², of the prior |
| `posterior_variance` | σ², of the posterior, or an upper bound on it |
| `centre_norm` | ‖μ‖, for a Gaussian with the mean μ |
| `loss_cap` | s, the threshold of the softening. Where it may be None, K is then not softened |
| `softening` | ψ: `"clip"` or `"sqrt"`, as in `soften` |
| `order` | p, an integer: 1 for `softened_bound`, and 3 for `third_moment_bound` |

A bound on two halves of the rows takes a pair, with an item for each half, for each of `n_samples`,
`alpha`, `kl` and `log_moment`. A choice that the halves share is charged to both.
"""

from inspect import getdoc as _getdoc
from inspect import signature as _signature

from ._binomial import binomial_tail_bound
from ._bounded import bounded_loss_bound, optimal_alpha, split_bounded_loss_bound
from ._classical import kl_inverse, mcallester_bound, seeger_bound, sub_gamma_bound
from ._closed_form import closed_form_bound, closed_form_log_moment, prior_variance_limit
from ._dirichlet import dirichlet_tail_bound
from ._gaussian import gaussian_log_moment, gaussian_tail_moment
from ._linear import linear_log_moment, linear_tail_moment
from ._sbc import log_gap_moment, log_squared_gap_moment, sbc_bound, split_sbc_bound
from ._softened import soften, softened_bound, softened_risk, third_moment_bound
from ._tight import tight_bound

__all__ = [
    "binomial_tail_bound",
    "bounded_loss_bound",
    "closed_form_bound",
    "closed_form_log_moment",
    "dirichlet_tail_bound",
    "gaussian_log_moment",
    "gaussian_tail_moment",
    "kl_inverse",
    "linear_log_moment",
    "linear_tail_moment",
    "log_gap_moment",
    "log_squared_gap_moment",
    "mcallester_bound",
    "optimal_alpha",
    "prior_variance_limit",
    "sbc_bound",
    "seeger_bound",
    "soften",
    "softened_bound",
    "softened_risk",
    "split_bounded_loss_bound",
    "split_sbc_bound",
    "sub_gamma_bound",
    "third_moment_bound",
    "tight_bound",
]


def _list_arguments(name: str) -> None:
    """Give a function's docstring its rows of the table above, so that `help` shows them."""
    function = globals()[name]
    keys = [f"`{each}`" for each in _signature(function).parameters]
    rows = (line[2:-2].split(" | ") for line in __doc__.splitlines() if line.startswith("| `"))
    lines = [f"{names}: {meaning}" for names, meaning in rows if any(key in names for key in keys)]
    function.__doc__ = "\n".join([f"{_getdoc(function)}\n", "Symbols", "-------", *lines])


for _name in __all__ if __doc__ else ():
    _list_arguments(_name)
