"""One view of any certificate's bounds, for its reports, its frame, the plots and the monitor."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from .._core.calibration import EDGES
from .._core.claims import Claim
from .._metrics.figures import Figure
from .._metrics.formulas import F1, GAIN, ODDS, ONE_MINUS
from .._metrics.metric import Metric
from .._metrics.requirements import shows_failure
from .._metrics.table import METRICS, OF_REGRESSORS
from .._printing import cap_text, exact, label_text, prints_as_ceiling, rounded_up
from .._storage.labels import stored_label
from .fields import RISKS, MetricFields, RiskFields

TABLES = OVERALL, GAINS, GAPS, BY_SUBGROUP = (
    "Bounds",
    "Gains over the rival",
    "Gaps between subgroups",
    "Bounds by subgroup",
)
# What an inequality raises for terms that are not its own.
BAD_TERMS = (ValueError, TypeError, LookupError, ArithmeticError, RuntimeError)


@dataclass(frozen=True, kw_only=True)
class Line:
    """One bound, with all that is needed to show it or to watch it."""

    figure: Figure
    claims: tuple[Claim, ...]  # those that it follows from
    name: str  # in a data frame
    label: Any  # its class, as the certificate has it
    title: str
    n_samples: int  # the units behind it
    worst: float  # the bound that holds for any model
    says_nothing: bool
    required: float | None = None
    other_end: Figure | None = None  # if something is required of it
    subgroup: str = ""  # as it is printed
    between: tuple[str, ...] = ()  # likewise, the subgroups that it compares

    @property
    def entry(self) -> Metric | None:
        """What the table knows of its metric. A user's own loss has no entry."""
        return METRICS.get(self.figure.base)

    @property
    def table(self) -> str:
        if self.subgroup:
            return BY_SUBGROUP
        return GAINS if self.figure.comparison == GAIN else GAPS if self.between else OVERALL

    @property
    def met(self) -> bool | None:
        if self.required is None:
            return None
        bound = self.figure.bound
        return bound >= self.required if self.figure.is_floor else bound <= self.required

    @property
    def fails(self) -> bool | None:
        if self.required is None:
            return None
        return not self.met and shows_failure(self.other_end, self.required)

    @property
    def beats_guessing(self) -> bool:
        bound, guess = self.figure.bound, self.figure.guess
        return guess is None or (bound > guess if self.figure.is_floor else bound < guess)


def risk_lines(terms: RiskFields) -> list[Line]:
    """Return the risk, and each class's. Each figure is the mean loss behind a metric."""
    kind, guess = RISKS[terms.risk], terms.constant_risk
    estimate = terms.empirical_risk if terms.estimated_risk is None else terms.estimated_risk
    name = terms.risk.replace(" ", "_")
    whole = Figure(kind.metric, None, None, terms.bound, None, None, None, "itself", ())
    overall = Line(
        figure=whole._replace(estimate=estimate, guess=guess, cap=terms.loss_cap),
        claims=(terms._claim,),
        name=name,
        label=None,
        title=terms.risk + limits(terms),
        n_samples=terms.n_samples,
        worst=terms._claim.ceiling,
        says_nothing=terms.is_vacuous,
    )
    classes = zip(terms._labels, terms._class_claims, terms._class_bounds, strict=True)
    return [overall] + [
        Line(
            figure=whole._replace(metric=kind.of_class, label=stored_label(label), bound=bound),
            claims=(claim,),
            name=name,
            label=label,
            title=f"{terms.risk} in class {label_text(label)}",
            n_samples=claim.n_samples,
            worst=1.0,
            says_nothing=prints_as_ceiling(bound, 1.0),
        )
        for label, claim, bound in classes
    ]


def metric_lines(terms: MetricFields) -> list[Line]:
    levels, ends = terms._levels(), {each[:3]: each for each in terms._each("_other_ends")}
    return [
        Line(
            figure=figure,
            claims=(claims := tuple(terms._claims_of(figure))),
            name=figure.metric,
            label=figure.label,
            title=title(figure),
            n_samples=min(_count(figure, [each.n_samples for each in claims]), terms.n_samples),
            worst=figure.worst(terms._claims),
            says_nothing=figure.says_nothing(terms._claims),
            required=levels.get(figure[:3]),
            other_end=ends.get(figure[:3]),
            subgroup="" if figure.subgroup is None else terms._subgroup_text(figure.subgroup),
            between=tuple(map(terms._subgroup_text, figure.between)),
        )
        for figure in terms._each()
    ]


def _count(figure: Figure, counts: list[int]) -> int:
    """Return the number of units behind a bound, given that behind each of its claims."""
    if figure.formula.endswith(F1):
        return min(counts)  # a wrong row counts for two classes, so these do not add up
    if figure.between:
        size = len(counts) // len(figure.between)
        return min(sum(counts[i : i + size // 2]) for i in range(0, len(counts), size))
    return sum(counts) if figure.formula in (ONE_MINUS, GAIN) else counts[0]


class Band(NamedTuple):
    """The rows whose probability lies between two edges, and how often it came about."""

    start: float
    end: float
    probability: float  # their mean
    frequency: float
    low: float
    high: float
    n_samples: int
    words: str  # from low to high, rounded outwards


def bands(terms: MetricFields) -> list[Band]:
    """Return the bands of the reliability plot that hold a row."""
    figures, found = terms._each("_bands"), []
    for edges, low, high in zip(pairwise(EDGES), figures[::2], figures[1::2], strict=False):
        if low.guess is not None and low.estimate is not None:
            size = terms._claims_of(low)[0].n_samples
            words = f"{bound_text(low)} to {bound_text(high)}"
            found.append(Band(*edges, low.guess, low.estimate, low.bound, high.bound, size, words))
    return found


def forecast_words(terms: MetricFields) -> str:
    """Say what the probabilities of the reliability plot are of."""
    return f"class {label_text(terms._labels[1])}" if len(terms._labels) == 2 else "the top label"


def readings(claim: Claim) -> list[Claim]:
    """Return a claim on all the certified rows, and then on the clean ones if some are copies."""
    both = claim.parts, claim.clean
    return [Claim(parts, claim.ceiling) for parts in both if parts is not None]


def title(figure: Figure) -> str:
    """Return a metric in words, with its class and its cap."""
    of_class = "" if figure.label is None else f"for class {label_text(figure.label)}"
    return " ".join(filter(None, [metric_words(figure), of_class, cap_words(figure)]))


def metric_words(figure: Figure) -> str:
    text = entry_words(METRICS[figure.base]) if figure.base in METRICS else figure.base
    if figure.formula.endswith(ODDS):
        text = "equalized odds"
    if figure.max_weight is not None:
        text = f"weighted {text}"
    return f"{text} {figure.comparison}" if figure.comparison else text


def entry_words(entry: Metric) -> str:
    return entry.words or entry.name.replace("_", " ")


def cap_words(figure: Figure) -> str:
    if figure.cap is None:
        return ""
    things = "errors" if METRICS.get(figure.base) in OF_REGRESSORS else "losses"
    return f"({things} capped at {cap_text(figure.cap)})"


def bound_text(figure: Figure) -> str:
    if not figure.is_floor:
        return rounded_up(figure.bound)
    return exact(0.0 - float(rounded_up(-figure.bound)))


def claim_text(figure: Figure) -> str:
    return f"{figure.direction} {bound_text(figure)}"


def loss_cap_text(terms: RiskFields) -> str:
    if terms.loss_cap is None:
        return ""
    return cap_text(terms.loss_cap) + (" before squaring" if RISKS[terms.risk].power == 2 else "")


def limits(terms: RiskFields) -> str:
    """Return the cap and the range, without which a regressor's bound cannot be read."""
    parts = [] if terms.loss_cap is None else [f"loss cap {loss_cap_text(terms)}"]
    if terms.target_range is not None:
        parts.append("targets in [{}, {}]".format(*map(exact, terms.target_range)))
    return f" ({', '.join(parts)})" if parts else ""
