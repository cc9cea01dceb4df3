"""Imports go one way, and nothing is public by accident."""

import ast
import graphlib
import importlib.util
import sys
from pathlib import Path

import pytest

import skpacbayes

PACKAGE = Path(skpacbayes.__file__).parent
LAYERS = [
    *("_version", "_typing", "exceptions", "bounds", "_linear", "_losses", "_priors"),
    *("_certificate", "_solvers", "_estimators", "_workflow", "plot"),
]
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
    for path in sorted(PACKAGE.rglob("*.py"))
    if path != PACKAGE / "__init__.py"
}


def imports(module, *, everywhere=True):
    """Yield the dotted name of each thing that a module imports, or imports as it loads."""
    tree = ast.parse(FILES[module].read_text("utf-8"))
    for node in ast.walk(tree) if everywhere else tree.body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name(
                "." * node.level + (node.module or ""), module.rpartition(".")[0]
            )
            yield from (f"{source}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("module", FILES)
def test_imports_go_one_way(module):
    layer = module.split(".")[1]
    for name in imports(module):
        top, *rest = name.split(".")
        if top == "skpacbayes":
            assert LAYERS.index(rest[0]) <= LAYERS.index(layer), name
        elif top == "sklearn":
            assert layer != "bounds"
            assert not any(part.startswith("_") and not part.endswith("__") for part in rest), name
    for name in imports(module, everywhere=False):
        assert name.split(".")[0] in {
            *sys.stdlib_module_names,
            "skpacbayes",
            "sklearn",
            "numpy",
            "scipy",
            "joblib",
        }


def test_modules_form_no_cycle():
    graph = {
        module: {name.rpartition(".")[0] for name in imports(module, everywhere=False)}
        for module in FILES
    }
    assert set(FILES) <= set(graphlib.TopologicalSorter(graph).static_order())


@pytest.mark.parametrize(
    "module", [skpacbayes, skpacbayes.bounds, skpacbayes.plot, skpacbayes.exceptions]
)
def test_only_listed_names_are_public(module):
    public = {name for name in vars(module) if not name.startswith("_")}
    assert public == set(module.__all__) - {"__version__"}
