"""What any certificate says of its origin: the model, the rows and the libraries."""

from collections.abc import Iterator

from .._printing import exact, share_text
from .fields import Fields
from .views import Section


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
        "seed": source._seed,
        "data fingerprint": source._data_fingerprint,
    }
    yield from ((name, str(value)) for name, value in known.items() if value is not None)
    yield "model fingerprint", source._fingerprint or "none"
    yield "issued with", ", ".join(" ".join(pair) for pair in source._versions)


def _counted(count: int, things: str) -> str:
    return f"{count:,} {things.removesuffix('s') if count == 1 else things}"
