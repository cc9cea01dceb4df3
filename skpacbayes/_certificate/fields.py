"""The fields of the certificates, and the one table of where each stands in their JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypeAlias

from .._core.claims import Claim
from .._metrics.comparisons import COMPARISONS
from .._metrics.figures import Figure
from .._metrics.formulas import FORMULA_NAMES
from .._metrics.requirements import LocalRequirements, Requirements, Verdict
from .._printing import label_text, prints_as_ceiling
from .._storage.claims import CLAIM, MAX_CLAIMS, MAX_TERMS, NATS
from .._storage.codecs import (
    FLAG,
    LABEL,
    NUMBER,
    SCALAR,
    TEXT,
    Codec,
    Entry,
    count,
    labelled,
    listed,
    named,
    one_of,
    optional,
    record,
    row,
    within,
)
from .description import MAX_FEATURES, MAX_PARAMETERS, MAX_STEPS, Parameter

FORMAT_VERSION = 4
MAX_CONFUSED = 12  # classes in a table of confusion counts, which must fit on a page
Risk: TypeAlias = Literal[
    "error rate",
    "mean absolute error",
    "mean capped absolute error",
    "mean squared error",
    "mean capped squared error",
]


class RiskKind(NamedTuple):
    metric: str  # the entry in the table of metrics whose mean loss it is
    power: int = 0  # of a regressor's error
    is_capped: bool = False
    of_class: str = ""  # likewise, the entry behind the bound for each class


RISKS: dict[Risk, RiskKind] = {
    "error rate": RiskKind("accuracy", of_class="recall"),
    "mean absolute error": RiskKind("mean_absolute_error", 1),
    "mean capped absolute error": RiskKind("mean_absolute_error", 1, True),
    "mean squared error": RiskKind("mean_squared_error", 2),
    "mean capped squared error": RiskKind("mean_squared_error", 2, True),
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Fields:
    """What every certificate has. None stands for what is not known."""

    delta: float
    loss_cap: float | None = None
    target_range: tuple[float, float] | None = None
    assumptions: tuple[str, ...] = ()
    model: str = ""
    _estimator: str = ""  # the class that has the parameters: in a pipeline, its last step's
    _parameters: tuple[tuple[str, Parameter], ...] = ()
    _steps: tuple[str, ...] = ()
    _features: tuple[str, ...] = ()  # the first of their names, if they have any
    _n_features: int | None = None
    _threshold: tuple[Any, str, float] | None = None  # a class, its response, and the least value
    _labels: tuple[Any, ...] = ()  # a classifier's classes, and then any other label in y
    _seed: int | None = None
    _n_rows: int | None = None  # that were given
    _n_fitted_rows: int | None = None  # that the shipped weights were fitted on
    _n_certified_rows: int | None = None
    _grouped: bool = False  # whether each claim's n_samples counts groups
    _data_fingerprint: str | None = None
    _fingerprint: str | None = None
    _versions: tuple[tuple[str, str], ...] = ()
    _note: str = ""
    _format_version: int = FORMAT_VERSION
    # Of everything else, as it was issued. It is carried along, and never made afresh on saving.
    _digest: str = ""

    @property
    def _units(self) -> str:
        return "groups" if self._grouped else "rows"


@dataclass(frozen=True, kw_only=True, repr=False)
class RiskFields(Fields):
    """The data of a `Certificate`, whose docstring describes the public fields."""

    bound: float
    gibbs_bound: float
    estimated_risk: float | None = None
    empirical_risk: float
    empirical_gibbs_risk: float
    constant_risk: float
    risk: Risk
    method: str
    _claim: Claim
    _gibbs_claim: Claim
    _class_claims: tuple[Claim, ...] = ()
    _class_bounds: tuple[float, ...] = ()

    @property
    def kl(self) -> float:
        return self._claim.kl

    @property
    def gibbs_kl(self) -> float:
        return self._gibbs_claim.kl

    @property
    def charges(self) -> Mapping[str, float]:
        return MappingProxyType(self._claim.charges)

    @property
    def n_samples(self) -> int:
        return self._claim.n_samples

    @property
    def is_vacuous(self) -> bool:
        return prints_as_ceiling(self.bound, self._claim.ceiling)

    @property
    def _is_stored_as_vacuous(self) -> bool:
        # Format 1 compares the bound with its ceiling exactly.
        return self.bound >= self._claim.ceiling if self._format_version == 1 else self.is_vacuous


@dataclass(frozen=True, kw_only=True, repr=False)
class MetricFields(Fields):
    """The data of a `MetricsCertificate`, whose docstring describes the public fields."""

    n_samples: int
    _n_clean_rows: int | None = None  # of the certified ones, if some rows seem to be copies
    _remarks: tuple[str, ...] = ()  # what a reader must know of the model, such as its threshold
    _figures: tuple[tuple[Any, ...], ...]
    _claims: tuple[Claim, ...]
    _claim_names: tuple[str, ...]
    _requirements: Requirements = ()
    # A subgroup whose label was a tuple is stored as its text. This pairs that with a better name.
    _subgroup_names: tuple[tuple[str, str], ...] = ()
    # The position of the claim that a threshold misses no requirement, if tests chose one.
    _tests: int | None = None
    _tested: Requirements = ()  # those requirements, which are about all the rows
    _local: LocalRequirements = ()
    # Two statements of their own, in figures: what was required, at best; and the reliability plot.
    _other_ends: tuple[tuple[Any, ...], ...] = ()
    _bands: tuple[tuple[Any, ...], ...] = ()
    _confusion: tuple[tuple[int, ...], ...] = ()  # certified rows, by class and by prediction

    @property
    def meets_requirements(self) -> bool | None:
        verdicts = self._are_met
        return all(met for _, met in verdicts) if verdicts else None

    @property
    def fails_requirements(self) -> bool | None:
        verdicts = self._verdicts()
        return any(each.fails for each in verdicts) if verdicts else None

    @property
    def _are_met(self) -> list[tuple[str, bool]]:
        found: dict[str, bool] = {}
        for each in self._verdicts():
            found[each.figure.metric] = found.get(each.figure.metric, True) and each.is_met
        return list(found.items())

    @property
    def _failed(self) -> list[str]:
        return list(dict.fromkeys(each.figure.metric for each in self._verdicts() if each.fails))

    def _verdicts(self) -> list[Verdict]:
        """Judge each requirement. A threshold's own skip the subgroups."""
        figures, everywhere = self._each(), dict(self._requirements)
        ends = {each[:3]: each for each in self._each("_other_ends")}
        verdicts = []
        for name, level in (dict(self._tested) | everywhere).items():
            own = [f for f in figures if f.metric == name]
            if own := [f for f in own if name in everywhere or f.subgroup is None]:
                verdicts.append(Verdict.of(own, level, ends))
        for name, label, level in self._local:
            own = [f for f in figures if (f.metric, f.subgroup) == (name, label)]
            verdicts.append(Verdict.of(own, level, ends, is_local=True))
        return verdicts

    def _levels(self) -> dict[tuple[Any, ...], float]:
        """Return the most that is required of each bound, under its metric, class and subgroup."""
        found: dict[tuple[Any, ...], float] = {}
        for level, figure in ((each.level, f) for each in self._verdicts() for f in each.figures):
            stricter = max if figure.is_floor else min
            found[figure[:3]] = stricter(level, found.get(figure[:3], level))
        return found

    def _each(self, field: str = "_figures") -> list[Figure]:
        return [Figure(*figure) for figure in getattr(self, field)]

    def _subgroup_text(self, label: Any) -> str:
        return label_text(dict(self._subgroup_names).get(label, label))

    def _claims_of(self, figure: Figure) -> list[Claim]:
        return [self._claims[position] for position in figure.claims]


_TEXTS, _OPTIONAL_COUNT = listed(TEXT, 100_000), optional(count())
_DELTA = Entry("delta", within(0, 1, "neither"))
_LIMITS = Entry("loss_cap", optional(NUMBER)), Entry("target_range", optional(listed(NUMBER, 2, 2)))
_THRESHOLD = labelled(response=TEXT, at_least=NUMBER)
_ORIGIN = (
    Entry("note", TEXT, "_note", since=2),
    Entry("grouped", FLAG, "_grouped", since=2),
    Entry("n_rows", _OPTIONAL_COUNT, "_n_rows", since=2),
    Entry("n_fitted_rows", _OPTIONAL_COUNT, "_n_fitted_rows", since=2),
    Entry("n_certified_rows", _OPTIONAL_COUNT, "_n_certified_rows", since=2),
    Entry("seed", _OPTIONAL_COUNT, "_seed", since=2),
    Entry("estimator", TEXT, "_estimator", since=2),
    Entry("parameters", named(SCALAR, MAX_PARAMETERS, sort=True), "_parameters", since=2),
    Entry("steps", listed(TEXT, MAX_STEPS), "_steps", since=3),
    Entry("features", listed(TEXT, MAX_FEATURES), "_features", since=3),
    Entry("n_features", _OPTIONAL_COUNT, "_n_features", since=3),
    Entry("threshold", optional(_THRESHOLD), "_threshold", since=3),
    Entry("data_fingerprint", optional(TEXT), "_data_fingerprint", since=2),
    Entry("versions", named(TEXT, MAX_PARAMETERS, sort=True), "_versions"),
    Entry("fingerprint", optional(TEXT), "_fingerprint"),
)
_CLASS = labelled(bound=within(0, 1), claim=CLAIM)
RISK_ENTRIES = (
    Entry("model", TEXT),
    Entry("risk", one_of(RISKS)),
    *_LIMITS,
    Entry("bound", NUMBER),
    _DELTA,
    Entry("empirical_risk", NUMBER),
    Entry("constant_risk", NUMBER),
    Entry("gibbs_bound", NUMBER),
    Entry("empirical_gibbs_risk", NUMBER),
    Entry("estimated_risk", optional(NUMBER), since=2),
    Entry("is_vacuous", FLAG, "_is_stored_as_vacuous", is_derived=True),
    Entry("n_samples", count(), is_derived=True),
    Entry("kl", NUMBER, is_derived=True),
    Entry("gibbs_kl", NUMBER, is_derived=True),
    Entry("charges", named(NATS, MAX_TERMS), is_derived=True),
    Entry("method", TEXT),
    Entry("assumptions", _TEXTS),
    Entry("claim", CLAIM, "_claim"),
    Entry("gibbs_claim", CLAIM, "_gibbs_claim"),
    Entry("classes", listed(_CLASS, MAX_CLAIMS), ("_labels", "_class_bounds", "_class_claims")),
    *_ORIGIN,
)
_FIGURE = record(
    Figure,
    Entry("metric", TEXT),
    Entry("class", optional(LABEL), "label"),
    Entry("subgroup", optional(LABEL)),
    Entry("direction", TEXT, is_derived=True),
    Entry("bound", NUMBER),
    Entry("estimate", optional(NUMBER)),
    Entry("guessing", optional(NUMBER), "guess"),
    Entry("cap", optional(NUMBER)),
    Entry("formula", one_of(FORMULA_NAMES)),
    Entry("claims", listed(count(), MAX_CLAIMS, 1)),
    Entry("comparison", one_of(COMPARISONS), unless=""),
    Entry("between", listed(LABEL, MAX_CLAIMS, 2), unless=()),
    Entry("max_weight", within(0, closed="neither"), unless=None),
    Entry("joint", FLAG, "is_joint", unless=False),
    Entry("beyond", row(tolerance=within(0, closed="left"), relative=FLAG), unless=None),
)
_STORED_FIGURE = Codec(
    lambda items: _FIGURE.write(Figure(*items)), lambda value, key: tuple(_FIGURE.read(value, key))
)
_NAMED_CLAIM, _REQUIREMENT = row(of=TEXT, claim=CLAIM), row(metric=TEXT, required=NUMBER)
_LOCAL = row(metric=TEXT, subgroup=optional(LABEL), required=NUMBER)
_ASIDES, _COUNTS = listed(_STORED_FIGURE, MAX_CLAIMS), listed(count(), MAX_CONFUSED + 1, 1)
METRIC_ENTRIES = (
    Entry("model", TEXT),
    _DELTA,
    *_LIMITS,
    Entry("n_samples", count()),
    Entry("n_rows_without_copies", _OPTIONAL_COUNT, "_n_clean_rows", since=4),
    Entry("metrics", listed(_STORED_FIGURE, MAX_CLAIMS, 1), "_figures"),
    Entry("requirements", listed(_REQUIREMENT, MAX_CLAIMS), "_requirements", since=3),
    Entry("verdicts", named(FLAG, MAX_CLAIMS), "_are_met", since=3, is_derived=True),
    Entry("meets_requirements", optional(FLAG), since=3, is_derived=True),
    Entry("local_requirements", listed(_LOCAL, MAX_CLAIMS), "_local", since=4, unless=()),
    Entry("other_ends", _ASIDES, "_other_ends", since=4, unless=()),
    Entry("shown_to_fail", _TEXTS, "_failed", since=4, is_derived=True),
    Entry("reliability", _ASIDES, "_bands", since=4, unless=()),
    Entry("confusion", listed(_COUNTS, MAX_CONFUSED + 1), "_confusion", since=4, unless=()),
    Entry("threshold_tests", _OPTIONAL_COUNT, "_tests", since=3),
    Entry("labels", listed(LABEL, MAX_CLAIMS), "_labels", since=3),
    Entry("threshold_requirements", listed(_REQUIREMENT, MAX_CLAIMS), "_tested", since=3),
    Entry("subgroup_names", named(TEXT, MAX_CLAIMS, sort=True), "_subgroup_names", since=3),
    Entry("remarks", _TEXTS, "_remarks"),
    Entry("assumptions", _TEXTS),
    Entry("claims", listed(_NAMED_CLAIM, MAX_CLAIMS), ("_claim_names", "_claims")),
    *_ORIGIN,
)
