"""How the public classes are pickled: with a versioned state of plain data.

A pickle of format 1 has no version, and names private classes. `released` keeps those names alive.
"""

import inspect
from dataclasses import fields
from typing import Any, ClassVar, TypeVar, cast

PICKLE_FORMAT = 4
_VERSION = "_skpacbayes_format"

T = TypeVar("T")


def write_state(state: dict[str, Any]) -> dict[str, Any]:
    return {_VERSION: PICKLE_FORMAT, **state}


def read_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the state without its version, or refuse one from a later release."""
    state = dict(state)
    version = state.pop(_VERSION, 1)
    if version > PICKLE_FORMAT:
        raise ValueError(
            f"This pickle has format {version}, and this release of skpacbayes reads formats up "
            f"to {PICKLE_FORMAT}. Upgrade skpacbayes."
        )
    return state


def as_dict(instance: Any) -> dict[str, Any]:
    """Return the fields of a private dataclass. Unlike ``dataclasses.asdict``, it copies none."""
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def from_dict(kind: type[T], stored: T | dict[str, Any]) -> T:
    """Invert `as_dict`. Format 1 holds the instance itself."""
    return kind(**stored) if isinstance(stored, dict) else stored


class Stored:
    """A public class whose instances users pickle. It comes before ``BaseEstimator``.

    Each attribute must be plain data or an instance of a public class, apart from the private
    dataclasses in ``_PLAIN``, which are stored as their fields.
    """

    _PLAIN: ClassVar[dict[str, type]] = {}

    def __getstate__(self) -> dict[str, Any]:
        attributes = write_state(cast(dict[str, Any], super().__getstate__()))
        for name in self._PLAIN.keys() & attributes.keys():
            attributes[name] = as_dict(attributes[name])
        return attributes

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = read_state(state)
        for name in self._PLAIN.keys() & attributes.keys():
            attributes[name] = from_dict(self._PLAIN[name], attributes[name])
        super().__setstate__(attributes)  # type: ignore[misc]
        # The constructor may have gained parameters since the instance was stored.
        for name, default in _defaults(type(self)).items():
            if not hasattr(type(self), name):
                vars(self).setdefault(name, default)


def _defaults(cls: type) -> dict[str, Any]:
    """Return the defaults of every constructor, since a subclass need not list all parameters."""
    return {
        name: parameter.default
        for base in reversed(cls.__mro__)
        if inspect.isfunction(vars(base).get("__init__"))
        for name, parameter in inspect.signature(vars(base)["__init__"]).parameters.items()
        if parameter.default is not parameter.empty
    }
