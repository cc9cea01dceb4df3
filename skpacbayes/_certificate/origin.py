"""What any certificate says of its origin: the model, the rows and the libraries."""

from collections.abc import Iterable, Iterator

from .._core.sides import SIDE
from .._printing import exact, label_text, share_text, threshold_text
from .fields import Fields
from .report import Section

_MOST_FEATURES = 50  # that a report names
_NATS = (
    "A nat measures how much was chosen with the help of the certified rows: keeping the best of k "
    "costs ln k. The KL divergence is that cost for the model's weights, and a charge is that of "
    "any other choice. Each nat loosens a bound about as much as dividing delta by e."
)
_SIDES = (
    "A side is one way to deal the rows into a fold, which is fitted, and the rest, which are "
    "certified. The side with the smallest bound was kept, and that choice is paid for."
)


def describe_rows(source: Fields, n_samples: int) -> str:
    """Say which rows the model was fitted and certified on. ``n_samples`` may count groups."""
    certified = _counted(n_samples, source._units)
    if source._grouped and source._n_certified_rows is not None:
        certified += f" ({_counted(source._n_certified_rows, 'rows')})"
    fitted, given = source._n_fitted_rows, source._n_rows
    if fitted is None or not given:
        text = f"The model was certified on {certified}."
    else:
        share = f"all {given:,} rows"
        if fitted != given:
            share = f"{fitted:,} of the {given:,} rows ({share_text(fitted, given)})"
        text = f"The model was fitted on {share}, and certified on {certified}."
    if source._grouped:
        text += " Each group counts equally, whatever its size, and the risk is about new groups."
    return text


def describe_copies(n_clean: int | None) -> tuple[str, ...]:
    if n_clean is None:
        return ()
    return (
        "Some rows are exact copies of others. So each bound is the worse of two: the bound on all "
        f"the certified rows, and that on the {_counted(n_clean, 'clean ones')}. The clean rows "
        "are one of each, and none that has a copy among the rows that were set aside for fitting. "
        "An estimate from all the certified rows counts the copies, so it may flatter the model.",
    )


def model_section(source: Fields) -> Section:
    return Section("The model", tuple(_model(source)), ("part", "value"))


def _model(source: Fields) -> Iterator[tuple[str, str]]:
    if source._n_features:
        shown = source._features[:_MOST_FEATURES]
        names = ", ".join(map(label_text, shown)) or "with no names"
        rest = source._n_features - len(shown)
        more = f" and {rest:,} more" if shown and rest > 0 else ""
        yield _counted(source._n_features, "features"), names + more
    for number, step in enumerate(source._steps, 1):
        yield f"step {number}" if len(source._steps) > 1 else "estimator", step
    if source._threshold:
        yield "threshold", threshold_text(*source._threshold)


def assumptions_section(source: Fields) -> Section:
    lead = "The bounds rest on these being true. They are assumed, and were not checked."
    if not source._grouped:
        lead += " Rows are not independent if several come from one person, site or batch."
    rows = tuple((text,) for text in source.assumptions)
    return Section("Assumptions", rows, lead=(lead,), is_assumed=True)


def explain_costs(charges: Iterable[str]) -> tuple[str, ...]:
    """Explain the terms in a table of what the bounds pay for, given the reasons in it."""
    return (_NATS, _SIDES) if SIDE in charges else (_NATS,)


def note_section(source: Fields) -> Section:
    lines = (line for line in source._note.splitlines() if line.strip())
    return Section("Note", tuple((line,) for line in lines), is_prose=True)


def origin_sections(source: Fields) -> tuple[Section, ...]:
    parameters = tuple(
        (name, exact(value) if isinstance(value, float) else str(value))
        for name, value in source._parameters
    )
    return (
        Section(f"Parameters of the {source._estimator}", parameters, ("parameter", "value")),
        Section("Record", tuple(_items(source)), ("item", "value")),
    )


def _items(source: Fields) -> Iterator[tuple[str, str]]:
    known = {
        "rows given": source._n_rows,
        "rows fitted": source._n_fitted_rows,
        "rows certified": source._n_certified_rows,
        "threshold, in full": source._threshold and exact(source._threshold[2]),
        "seed": source._seed,
        "data fingerprint": source._data_fingerprint,
    }
    yield from ((name, str(value)) for name, value in known.items() if value is not None)
    yield "model fingerprint", source._fingerprint or "none"
    yield "issued with", ", ".join(" ".join(pair) for pair in source._versions)


def _counted(count: int, things: str) -> str:
    return f"{count:,} {things.removesuffix('s') if count == 1 else things}"
