"""Imports go one way, and nothing is public by accident."""

import ast
import graphlib
import importlib.util
import re
import sys
from pathlib import Path

import pytest

import skpacbayes

PACKAGE = Path(skpacbayes.__file__).parent
LAYERS = [
    *("_version", "_typing", "exceptions", "_checks", "_printing", "_warnings", "bounds", "_rows"),
    *("_core", "_nesting", "_storage", "_metrics", "_certificate", "_gate", "_linear", "_wrappers"),
    *("_decisions", "_evaluate", "_monitor", "plot", "__main__"),
]
# Where a user's data comes in, and Dask data is sent on or refused.
ENTRY_POINTS = {
    *("_linear.base", "_linear.classifier", "_linear.regressor", "_wrappers.pipeline"),
    *("_wrappers.base", "plot._refit", "plot._subsets", "plot._thresholds"),
    "_decisions.threshold",
}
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
            "narwhals",
            "threadpoolctl",
        }


@pytest.mark.parametrize("module", FILES)
def test_no_underscore_name_is_imported_from_another_folder(module):
    for name in imports(module):
        source, _, last = name.rpartition(".")
        if source in FILES and FILES[source].parent != FILES[module].parent:
            assert not last.startswith("_") or last.endswith("__"), name


@pytest.mark.parametrize("module", [name for name in FILES if "._rows." not in name])
def test_only_the_rows_know_about_dask(module):
    tree = ast.parse(FILES[module].read_text("utf-8"))
    words = [node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    asked = [name for name in (*imports(module), *words) if "dask" in name.lower()]
    if module.removeprefix("skpacbayes.") in ENTRY_POINTS:
        asked = [name for name in asked if name.endswith(("DaskColumn", "DaskTable", "DaskGroups"))]
    assert asked == []


def own_modules(module):
    """Return the modules of ours that one imports, in any way and anywhere in it."""
    found = set()
    for name in imports(module):
        source = name.rpartition(".")[0]
        options = (name, f"{name}.__init__", source, f"{source}.__init__")
        found.update([option for option in options if option in FILES][:1])
    return found


def test_modules_form_no_cycle():
    graph = {module: own_modules(module) for module in FILES}
    assert "skpacbayes._certificate.risk_report" in graph["skpacbayes._certificate.certificate"]
    assert set(FILES) <= set(graphlib.TopologicalSorter(graph).static_order())


def audit_list():
    """Return the modules in CONTRIBUTING.md's list of what the bounds rest on."""
    text = (Path(__file__).parents[1] / "CONTRIBUTING.md").read_text("utf-8")
    section = text.split("## What to audit")[1].split("### ")[0]
    rows = re.findall(r"^\| `([\w/]+)/` \| (.*?) \|", section, re.MULTILINE)
    return {
        ".".join(["skpacbayes", *folder.removeprefix("skpacbayes").split("/"), name]).replace(
            "..", "."
        )
        for folder, names in rows
        for name in re.findall(r"`(\w+)\.py`", names)
    }


def test_the_audit_list_is_the_trusted_code_and_all_that_it_imports():
    trusted = ("skpacbayes._core.", "skpacbayes._linear.trusted.")
    reached = set()
    waiting = {name for name in FILES if name.startswith(trusted) and "__init__" not in name}
    while waiting:
        reached |= waiting
        waiting = {other for module in waiting for other in own_modules(module)} - reached
        # The core only lists the paper's inequalities, for stored certificates to find.
        waiting -= {"skpacbayes.bounds._paper"}
    assert audit_list() == reached
    assert not any(".solvers." in module for module in reached)


@pytest.mark.parametrize(
    "module", [skpacbayes, skpacbayes.bounds, skpacbayes.plot, skpacbayes.exceptions]
)
def test_only_listed_names_are_public(module):
    public = {name for name in vars(module) if not name.startswith("_")}
    assert public == set(module.__all__) - {"__version__"}
