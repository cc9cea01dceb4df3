"""The table of metrics. Adding one is an entry here."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import entr

from .._rows.table import Table
from .classification import FN, FP, MISSES, TN, TP, WRONG_CALLS, Classification, Rate
from .decisions import OF_DECISIONS
from .formulas import DRAWN, F1, FORMULAS, GINI, ONE_MINUS, OR_ESTIMATE, ROOT
from .metric import Metric, Recipe, Trend
from .regression import Regression


def _rate(name: str, rate: Rate, *, is_score: bool = True, **known: Any) -> Metric:
    """Return a metric of one class: the share of its successes, or else of its failures."""
    formula = ONE_MINUS if is_score else "itself"

    def guess(means: Classification, rows: Table, position: int) -> float | None:
        if rate is _SELECTIONS:
            return None  # shuffled predictions select as many
        failures = means.shuffled(rate, rows, position)
        return None if failures is None else FORMULAS[formula](failures)

    return Metric(
        name,
        lambda means, c: Recipe(formula, [means.rate(rate, c)]),
        guess,
        of_one_class=True,
        of_labels=True,
        guess_is_shuffled=True,
        trend=rate.trend(is_score=is_score),
        **known,
    )


def _macro(name: str, rate: Rate, formula: str, words: str) -> Metric:
    """Return the mean over the classes of a rate. As in scikit-learn, an undefined one is 0."""

    def averaged(means: Classification, rows: Table, rates: Iterable[float | None]) -> float | None:
        seen = compress(rates, means.shares(rows).sum(axis=0))
        losses = [1.0 if each is None else each for each in seen]
        return FORMULAS[formula](*losses) if losses else None

    def estimate(means: Classification, rows: Table, _: None) -> float | None:
        each = means.weighted(metric, None).means
        return averaged(means, rows, (mean.estimate(rows) for mean in each))

    def guess(means: Classification, rows: Table, _: None) -> float | None:
        return averaged(means, rows, (means.shuffled(rate, rows, c) for c in _classes(means)))

    metric = Metric(
        name,
        lambda means, _: Recipe(formula, [means.rate(rate, c) for c in _classes(means)]),
        guess,
        estimate,
        words=words,
        counts="the rows of the class that has fewest" if formula == F1 else "",
        aliases=("macro_" + name.removesuffix("_macro"),),
        of_labels=True,
        guess_is_shuffled=True,
        is_pooled=formula == F1,
        over_classes=formula != F1,
        unwatched=_OF_RATIOS if formula == F1 else "",
    )
    return metric


def _classes(means: Classification) -> range:
    return range(len(means.labels))


def _error(name: str, power: int, formula: str, alias: str) -> Metric:
    return Metric(
        name,
        lambda means, _: Recipe(formula, [means.error(power)], means.loss_cap),
        lambda means, rows, _: FORMULAS[formula](means.guess(power, rows)),
        unit="the target's" if power == 1 or formula == ROOT else "",
        aliases=(alias, f"neg_{name}"),
    )


def _log_loss(means: Classification, _: None) -> Recipe:
    mean = means.log_loss()
    return Recipe("itself", [mean], mean.ceiling)


def _best_f1(means: Classification, rows: Table, position: int) -> float:
    share = means.shares(rows)[0, position]
    return float(2 * share / (1 + share))


def _best_brier(means: Classification, rows: Table, _: None) -> float:
    shares = means.shares(rows)[0]
    return float(1 - shares @ shares) / (2 if len(shares) == 2 else 1)


_OF_RATIOS = 'it is a mean of ratios, and no mean over rows. "f1" for each class can be watched'
_JACCARD = Rate("Jaccard errors", failures=(FN, FP), successes=(TP,))
_FALSE_ALARMS = Rate("false alarms", failures=(FP,), successes=(TN,))
_SELECTIONS = Rate("selections", failures=(TP, FP), successes=(FN, TN))
_ROC_AUC = Metric(
    "roc_auc",
    lambda means, c: Recipe(ONE_MINUS, [means.misranked(c)]),
    lambda *_: 0.5,
    words="ROC AUC",
    counts="the rarer class, or small sets of its rows",
    aliases=("auc", "auroc"),
    of_one_class=True,
    of_pairs=True,
    reads="scores",
    is_symmetric=True,
    unwatched="it compares pairs of rows, and is no mean over them",
)
CALIBRATION = Metric(
    "calibration_error",
    lambda means, _: Recipe(OR_ESTIMATE, [means.miscalibration()]),
    lambda *_: None,  # the classes' shares are calibrated, and useless
    aliases=("ece", "expected_calibration_error"),
    of_pairs=True,
    is_pooled=True,  # in the reliability plot too
    reads="probabilities",
    unwatched="it adds up the sizes of ten means, and is no mean over rows",
    one_sided="it is no mean over rows. Use brier_score_{0}, or by= for each subgroup's own",
)

OF_CLASSIFIERS = (
    Metric(
        "accuracy",
        lambda means, _: Recipe(ONE_MINUS, [means.errors]),
        lambda means, rows, _: means.shares(rows)[0].max(),
        # With one label to a row, each of these is the share of rows that are right.
        aliases=("f1_micro", "precision_micro", "recall_micro", "recall_weighted"),
        of_labels=True,
    ),
    Metric(
        "balanced_accuracy",
        lambda means, _: Recipe(ONE_MINUS, [means.rate(MISSES, c) for c in _classes(means)]),
        lambda means, rows, _: 1 / max(1, int(np.count_nonzero(means.shares(rows)[0]))),
        of_labels=True,
        over_classes=True,
    ),
    _rate(
        "precision",
        WRONG_CALLS,
        aliases=("ppv", "positive_predictive_value"),
        from_rates="precision from rates",
    ),
    _rate("recall", MISSES, aliases=("sensitivity", "tpr", "true_positive_rate")),
    _rate("specificity", _FALSE_ALARMS, aliases=("tnr", "true_negative_rate")),
    _rate("false_positive_rate", _FALSE_ALARMS, is_score=False, aliases=("fpr", "fall_out")),
    _rate("selection_rate", _SELECTIONS, is_score=False, aliases=("predicted_positive_rate",)),
    _rate(
        "negative_predictive_value",
        Rate("wrong dismissals", failures=(FN,), successes=(TN,)),
        aliases=("npv",),
    ),
    Metric(
        "f1",
        lambda means, c: Recipe(F1, [means.rate(_JACCARD, c)]),
        _best_f1,
        words="F1",
        aliases=("f_measure", "dice"),
        of_one_class=True,
        of_labels=True,
        is_pooled=True,
        trend=Trend(turning=lambda level: level / 2),
        from_rates="f1 from rates",
    ),
    _macro("precision_macro", WRONG_CALLS, ONE_MINUS, "macro precision"),
    _macro("recall_macro", MISSES, ONE_MINUS, "macro recall"),
    _macro("f1_macro", _JACCARD, F1, "macro F1"),
    _ROC_AUC,
    replace(
        _ROC_AUC,
        name="gini",
        recipe=lambda means, c: Recipe(GINI, [means.misranked(c)]),
        guess=lambda *_: 0.0,
        words="Gini",
        aliases=("gini_coefficient",),
        one_sided="it is twice the ROC AUC, less 1. Use roc_auc_{0}",
    ),
    Metric(
        "average_precision",
        lambda means, c: Recipe(DRAWN, [means.imprecision(c)]),
        lambda means, rows, c: means.shares(rows)[0, c],
        counts="the rows of the class",
        aliases=("ap", "pr_auc", "auprc"),
        of_one_class=True,
        of_pairs=True,
        reads="scores",
        unwatched="it depends on the ranks of the scores, and is no mean over rows",
        one_sided="only a floor on average precision is known, and no ceiling. Use roc_auc_{0}",
    ),
    Metric(
        "brier_score",
        lambda means, _: Recipe("itself", [means.brier]),
        _best_brier,
        words="Brier score",
        aliases=("brier", "brier_score_loss", "neg_brier_score"),
        reads="probabilities",
    ),
    Metric(
        "log_loss",
        _log_loss,
        lambda means, rows, _: entr(means.shares(rows)[0]).sum(),
        aliases=("neg_log_loss", "cross_entropy"),
        reads="probabilities",
    ),
    CALIBRATION,
)
OF_REGRESSORS = (
    _error("mean_absolute_error", 1, "itself", "mae"),
    _error("mean_squared_error", 2, "itself", "mse"),
    _error("root_mean_squared_error", 2, ROOT, "rmse"),
    Metric(
        "median_absolute_error",
        lambda means, _: Recipe(OR_ESTIMATE, [means.median()]),
        lambda means, rows, _: means.least_median(rows),
        unit="the target's",
        aliases=("medae", "neg_median_absolute_error"),
        of_pairs=True,
        is_uncapped=True,
        unwatched="it is no mean over rows. A BoundedLoss.beyond is one",
        one_sided="it is no mean over rows. Use mean_absolute_error_{0}, or a BoundedLoss.beyond",
    ),
    Metric(
        "r2",
        lambda means, _: means.r2(),
        lambda means, rows, _: None if means.r2_score(rows) is None else 0.0,
        Regression.r2_score,
        words="R2",
        aliases=("r_squared",),
        of_pairs=True,
        unwatched="it depends on the target's variance, and is no mean over rows",
        one_sided="R2 divides by the target's variance, on which no sample puts a ceiling. Use "
        "mean_squared_error_{0}",
    ),
)
BOTH_WAYS = "balanced_accuracy"  # is maximised under requirements that pull a threshold both ways
METRICS = {metric.name: metric for metric in (*OF_CLASSIFIERS, *OF_REGRESSORS, *OF_DECISIONS)}
