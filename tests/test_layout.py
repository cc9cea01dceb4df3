"""Imports go one way, and nothing is public by accident."""

import ast
import graphlib
import importlib.util
import re
import sys
from pathlib import Path

import pytest

import skpacbayes
from skpacbayes._metrics.table import METRICS

PACKAGE = Path(skpacbayes.__file__).parent
LAYERS = [
    *("_version", "_typing", "exceptions", "_checks", "_printing", "_warnings", "bounds", "_rows"),
    *("_core", "_nesting", "_storage", "_metrics", "_certificate", "_gate", "_linear", "_wrappers"),
    *("_decisions", "_evaluate", "_monitor", "plot", "__main__"),
]
# Where a user's data comes in, and Dask data is sent on or refused.
ENTRY_POINTS = {
    *("_linear.base", "_linear.classifier", "_linear.regressor", "_wrappers.pipeline"),
    *("_wrappers.base", "plot._grid", "plot._curve", "plot._decisions"),
    "_decisions.base",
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


def part_of(module):
    return module.split(".")[1]


def own_attributes(tree):
    """Yield the names that a module's classes declare, or set on self."""
    for kind in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
        for node in kind.body:
            targets = getattr(node, "targets", [getattr(node, "target", None)])
            yield from (getattr(node, "name", ""), *(getattr(each, "id", "") for each in targets))
        for node in ast.walk(kind):
            is_set = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if is_set and ast.unparse(node.value) == "self":
                yield node.attr


def foreign_attributes(tree, own):
    """Return the underscore attributes that code reads or writes, and that are not its own."""
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            if ast.unparse(node.value) not in ("self", "cls", "super()"):
                found.add(node.attr)
        elif isinstance(node, ast.Call) and node.args and ast.unparse(node.args[0]) != "self":
            function = ast.unparse(node.func)
            if function in ("getattr", "hasattr", "setattr", "delattr"):
                found.add(str(getattr(node.args[1], "value", "")))
            elif function in ("replace", "amended"):
                found.update(each.arg or "" for each in node.keywords)
    allowed = {*own, "_replace", "_asdict", "_fields", "_make"}
    allowed |= {
        "_estimator_type",
        "_get_filters",
    }  # of a user's own model, and of Python's warnings
    return {name for name in found - allowed if name[:1] == "_" and not name.endswith("__")}


def test_no_underscore_attribute_of_another_folder_is_read_or_written():
    trees = {module: ast.parse(path.read_text("utf-8")) for module, path in FILES.items()}
    own = {part_of(module): set() for module in FILES}
    for module, tree in trees.items():
        own[part_of(module)].update(own_attributes(tree))
    found = {
        module.removeprefix("skpacbayes."): names
        for module, tree in trees.items()
        if (names := foreign_attributes(tree, own[part_of(module)]))
    }
    assert found == {}


def test_a_foreign_attribute_is_noticed():
    tree = ast.parse(
        "class A:\n _a: int\n def _b(self, x): self._c = x._a, x._b, x._c, x._replace, self._d\n"
        "x._read; x._written = 1; getattr(x, '_got', 0); replace(x, _set=1); x.__doc__"
    )
    assert foreign_attributes(tree, own_attributes(tree)) == {"_read", "_written", "_got", "_set"}


@pytest.mark.parametrize("module", [name for name in FILES if "._rows." not in name])
def test_only_the_rows_know_about_dask(module):
    tree = ast.parse(FILES[module].read_text("utf-8"))
    words = [node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    asked = [name for name in (*imports(module), *words) if "dask" in name.lower()]
    if module.removeprefix("skpacbayes.") in ENTRY_POINTS:
        asked = [name for name in asked if name.endswith(("DaskColumn", "DaskTable", "DaskGroups"))]
    assert asked == []


def test_no_report_or_plot_knows_a_metric_by_its_name():
    knowing = {
        module.removeprefix("skpacbayes.")
        for module, path in FILES.items()
        if part_of(module) in ("_certificate", "plot")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and node.value in METRICS
    }
    # The table of risks names their entries, and one display is of precision and recall alone.
    assert knowing == {"_certificate.fields", "plot._decisions"}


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
