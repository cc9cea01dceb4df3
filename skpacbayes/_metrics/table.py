"""The table of metrics. Adding one is an entry here."""

import numpy as np
from scipy.special import entr

from .._rows.table import Table
from .classification import FN, FP, MISSES, TN, TP, WRONG_CALLS, Classification, Rate
from .formulas import FORMULAS, ONE_MINUS
from .metric import Metric, Recipe
from .regression import Regression


def _rate(name: str, rate: Rate, *, is_score: bool = True, aliases: tuple[str, ...] = ()) -> Metric:
    """Return a metric of one class: the share of its successes, or else of its failures."""
    formula = ONE_MINUS if is_score else "itself"

    def guess(means: Classification, rows: Table, position: int) -> float | None:
        failures = means.shuffled(rate, rows, position)
        return None if failures is None else FORMULAS[formula](failures)

    def recipe(means: Classification, position: int) -> Recipe:
        return Recipe(formula, [means.rate(rate, position)])

    return Metric(
        name,
        recipe,
        guess,
        aliases=aliases,
        of_one_class=True,
        of_labels=True,
        guess_is_shuffled=True,
    )


def _error(name: str, power: int, formula: str, alias: str) -> Metric:
    return Metric(
        name,
        lambda means, _: Recipe(formula, [means.error(power)], means.loss_cap),
        lambda means, rows, _: FORMULAS[formula](means.guess(power, rows)),
        aliases=(alias, f"neg_{name}"),
    )


def _best_f1(means: Classification, rows: Table, position: int) -> float:
    share = means.shares(rows)[0, position]
    return float(2 * share / (1 + share))


def _best_brier(means: Classification, rows: Table, _: None) -> float:
    shares = means.shares(rows)[0]
    return float(1 - shares @ shares) / (2 if len(shares) == 2 else 1)


_JACCARD = Rate("Jaccard errors", failures=(FN, FP), successes=(TP,))
_FALSE_ALARMS = Rate("false alarms", failures=(FP,), successes=(TN,))

OF_CLASSIFIERS = (
    Metric(
        "accuracy",
        lambda means, _: Recipe(ONE_MINUS, [means.errors]),
        lambda means, rows, _: means.shares(rows)[0].max(),
        of_labels=True,
    ),
    Metric(
        "balanced_accuracy",
        lambda means, _: Recipe(
            ONE_MINUS, [means.rate(MISSES, c) for c in range(len(means.labels))]
        ),
        lambda means, rows, _: 1 / max(1, int(np.count_nonzero(means.shares(rows)[0]))),
        of_labels=True,
    ),
    _rate("precision", WRONG_CALLS, aliases=("ppv", "positive_predictive_value")),
    _rate("recall", MISSES, aliases=("sensitivity", "tpr", "true_positive_rate")),
    _rate("specificity", _FALSE_ALARMS, aliases=("tnr", "true_negative_rate")),
    _rate("false_positive_rate", _FALSE_ALARMS, is_score=False, aliases=("fpr", "fall_out")),
    _rate(
        "selection_rate",
        Rate("selections", failures=(TP, FP), successes=(FN, TN)),
        is_score=False,
        aliases=("predicted_positive_rate",),
    ),
    _rate(
        "negative_predictive_value",
        Rate("wrong dismissals", failures=(FN,), successes=(TN,)),
        aliases=("npv",),
    ),
    Metric(
        "f1",
        lambda means, c: Recipe("f1 from jaccard", [means.rate(_JACCARD, c)]),
        _best_f1,
        words="F1",
        of_one_class=True,
        of_labels=True,
        for_groups=False,
    ),
    Metric(
        "roc_auc",
        lambda means, c: Recipe(ONE_MINUS, [means.misranked(c)]),
        lambda *_: 0.5,
        words="ROC AUC",
        aliases=("auc", "auroc"),
        of_one_class=True,
        for_groups=False,
    ),
    Metric(
        "brier_score",
        lambda means, _: Recipe("itself", [means.brier]),
        _best_brier,
        words="Brier score",
        aliases=("brier", "brier_score_loss", "neg_brier_score"),
    ),
    Metric(
        "log_loss",
        lambda means, _: Recipe("itself", [means.log_loss], means.log_loss.ceiling),
        lambda means, rows, _: entr(means.shares(rows)[0]).sum(),
        aliases=("neg_log_loss", "cross_entropy"),
    ),
)
OF_REGRESSORS = (
    _error("mean_absolute_error", 1, "itself", "mae"),
    _error("mean_squared_error", 2, "itself", "mse"),
    _error("root_mean_squared_error", 2, "square root", "rmse"),
    Metric(
        "r2",
        lambda means, _: means.r2(),
        lambda means, rows, _: None if means.r2_score(rows) is None else 0.0,
        Regression.r2_score,
        words="R2",
        for_groups=False,
    ),
)
METRICS = {metric.name: metric for metric in (*OF_CLASSIFIERS, *OF_REGRESSORS)}
