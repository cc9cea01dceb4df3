"""The penalised fit to all the rows, which is the posterior mean or where its search starts."""

from functools import partial

import numpy as np

from ..._printing import progress
from ..trusted.losses import ErrorLoss
from .mean import Fit, fit_logistic
from .penalty import weight_penalty
from .proposal import Request
from .regression_mean import fit_regression
from .rows import Weighting


def fit_all_rows(request: Request, loss: ErrorLoss | None = None) -> tuple[Fit, float]:
    """Return the fit, and the prior variance behind it in the user's terms."""
    (prior, _, reach, _), rows, settings = request.unseen, request.rows, request.settings
    regression, fold_fit = loss is not None, request.fold_fit
    # The shared scale may not suit an unseen column, and the model should not suffer for that.
    fallback = np.ones(rows.coordinates.n_features)
    scale = prior.coordinates.scale[prior.unseen]
    fallback[prior.unseen] = np.where(reach > 0, reach / 2 / scale, 1) ** 2
    penalty = weight_penalty(
        rows, standardize=settings.standardize, regression=regression, fallback=fallback
    )

    temperature, variance = settings.temperature(prior.n_samples), settings.prior_variance
    if settings.objective == "bound":
        temperature = variance = None  # this fit is only where the search starts
    relative, on_fold = variance or 1.0, 1.0
    if fold_fit is not None and (temperature or variance):
        # The informed prior is the fold's own objective, flattened by the prior's variance.
        temperature, variance = temperature or fold_fit.temperature, relative * fold_fit.variance
        on_fold = fold_fit.temperature / relative / temperature
    elif temperature is not None:
        variance = relative  # tuning the variance would undo the choice of α
    if loss:
        solve = partial(fit_regression, rows, loss)
    else:
        solve = partial(fit_logistic, rows, len(prior.family.mean))
    weighting = Weighting(by_class=request.class_weight, on_fold=on_fold)
    fit = solve(penalty, weighting, settings.stop, temperature=temperature, variance=variance)
    progress(settings.verbose, f"posterior mean after {fit.n_iter} Newton steps")
    return fit, relative if prior.informed else fit.variance
