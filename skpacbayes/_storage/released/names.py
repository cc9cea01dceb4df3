"""The private names in released pickles that have since moved, and what stands for each today.

Pickle imports the package before any module in it, so these are in place when it looks for them.
"""

import sys
from importlib import import_module
from types import ModuleType

_PACKAGE = "skpacbayes"
# Each row is an old module, the module that has its names today, and those names. The first and
# the last may never change. A private class here is rebuilt from its old attributes, so any field
# that it gains needs a default.
OLD_NAMES = (
    ("._certificate.claims", "._core.claims", "Claim Inequality"),
    ("._certificate.result", ".", "Certificate"),
    ("._compose.any_model.classifier", ".", "CertifiedClassifier"),
    ("._compose.any_model.regressor", ".", "CertifiedRegressor"),
    ("._compose.audit", ".", "certify"),
    ("._compose.holdout", ".", "holdout_certificate"),
    ("._compose.metrics", ".", "certify_metrics"),
    ("._compose.monitor.monitor", ".", "RiskMonitor"),
    ("._compose.pipeline", ".", "CertifiedPipeline make_certified_pipeline"),
    ("._compose.scoring", ".", "bound_scorer"),
    ("._compose.thresholds.classifier", ".", "CertifiedThresholdClassifier"),
    ("._estimators.classifier", ".", "PACBayesLogisticClassifier"),
    ("._estimators.regressor", ".", "PACBayesLinearRegressor"),
    ("._estimators.settings", "._linear.settings", "Settings"),
    ("._linear.coordinates", "._linear.trusted.blocks", "Coordinates"),
    ("._linear.gaussian", "._linear.trusted.gaussian", "Gaussian"),
    ("._metrics.planning", ".", "rows_needed"),
    ("._workflow.audit", ".", "certify"),
    ("._workflow.holdout", ".", "holdout_certificate"),
    ("._workflow.pipeline", ".", "CertifiedPipeline make_certified_pipeline"),
    ("._workflow.pipeline", "._storage.released.pipelines", "_NoCertificateError"),
    ("._workflow.record", "._storage.released.pipelines", "FoldRecord"),
    ("._workflow.scoring", ".", "bound_scorer"),
    (".plot._thresholds", ".plot", "ThresholdDisplay"),
    (".bounds._sub_gamma", ".bounds", "sub_gamma_bound"),
)


def restore_old_names() -> None:
    for old, new, names in OLD_NAMES:
        module, home = _module(_PACKAGE + old), import_module(new, _PACKAGE)
        for name in names.split():
            vars(module).setdefault(name, getattr(home, name))


def _module(name: str) -> ModuleType:
    """Return the module of this name, or an empty one in its place if it is gone."""
    parent = name.rpartition(".")[0]
    if parent != _PACKAGE:
        _module(parent)
    try:
        return import_module(name)
    except ModuleNotFoundError:
        return sys.modules.setdefault(name, ModuleType(name))
