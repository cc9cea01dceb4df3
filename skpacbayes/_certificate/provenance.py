"""What any certificate keeps about its origin: the model, the rows and the libraries."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

from .._storage.strict_json import typed
from .figures import exact, share_text
from .reading import read_count, read_object
from .views import Section
from .writing import FORMAT_VERSION

Parameter: TypeAlias = bool | int | float | str | None
MAX_PARAMETERS = 200

_COUNTS = ("n_rows", "n_fitted_rows", "n_certified_rows", "seed")
_IN_FORMAT_1 = ("model", "_versions", "_fingerprint", "_format_version")


@dataclass(frozen=True, kw_only=True, repr=False)
class Provenance:
    """None stands for what is not known."""

    model: str = ""
    _estimator: str = ""  # the class that has the parameters: in a pipeline, its last step's
    _parameters: tuple[tuple[str, Parameter], ...] = ()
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

    @property
    def _units(self) -> str:
        return "groups" if self._grouped else "rows"


def write_provenance(source: Provenance) -> dict[str, Any]:
    """Return the entries of the JSON document, apart from the model's name and the version."""
    entries = {"versions": dict(source._versions), "fingerprint": source._fingerprint}
    later = (each for each in fields(Provenance) if each.name not in _IN_FORMAT_1)
    # An old certificate that was given a later field has been altered, and its digest must differ.
    if source._format_version == 1 and all(getattr(source, f.name) == f.default for f in later):
        return entries
    counts = {name: getattr(source, f"_{name}") for name in _COUNTS}
    return {
        "note": source._note,
        "grouped": bool(source._grouped),
        **{name: None if count is None else int(count) for name, count in counts.items()},
        "estimator": source._estimator,
        "parameters": dict(source._parameters),
        "data_fingerprint": source._data_fingerprint,
        **entries,
    }


def read_provenance(document: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the fields of `Provenance`."""
    versions = typed(document["versions"], dict, "versions")
    found = {
        "model": typed(document["model"], str, "model"),
        "_versions": tuple((name, typed(versions[name], str, name)) for name in sorted(versions)),
        "_fingerprint": _optional_text(document, "fingerprint"),
        "_format_version": version,
    }
    if version == 1:
        return found
    parameters = read_object(document, "parameters", MAX_PARAMETERS)
    if any(isinstance(value, list | dict) for value in parameters.values()):
        raise ValueError('"parameters" must hold no list and no object')
    if not isinstance(document["grouped"], bool):
        raise ValueError('"grouped" must be true or false')
    return {
        **found,
        **{
            f"_{name}": None if document[name] is None else read_count(document[name], name)
            for name in _COUNTS
        },
        "_estimator": typed(document["estimator"], str, "estimator"),
        "_parameters": tuple(sorted(parameters.items())),
        "_grouped": document["grouped"],
        "_data_fingerprint": _optional_text(document, "data_fingerprint"),
        "_note": typed(document["note"], str, "note"),
    }


def describe_rows(source: Provenance, n_samples: int) -> str:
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


def note_section(source: Provenance) -> Section:
    lines = (line for line in source._note.splitlines() if line.strip())
    return Section("Note", tuple((line,) for line in lines), is_prose=True)


def provenance_sections(source: Provenance) -> tuple[Section, ...]:
    parameters = tuple(
        (name, exact(value) if isinstance(value, float) else str(value))
        for name, value in source._parameters
    )
    return (
        Section(f"Parameters of the {source._estimator}", parameters, ("parameter", "value")),
        Section("Record", tuple(_items(source)), ("item", "value")),
    )


def _items(source: Provenance) -> Iterator[tuple[str, str]]:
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


def _optional_text(document: dict[str, Any], name: str) -> str | None:
    return None if document[name] is None else typed(document[name], str, name)
