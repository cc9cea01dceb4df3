"""The manual and the examples run, print what they say, and link to what exists."""

import inspect
import re
import runpy
import sys
from functools import cache

import markdown
import matplotlib.pyplot as plt
import pytest
from manual import BLOCK, PAGES, ROOT, as_run

import skpacbayes

ESTIMATORS = [name for name in skpacbayes.__all__ if name.endswith(("Classifier", "Regressor"))]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] if "deploy" in page.name else [])
        for page in PAGES
        if BLOCK.search(page.read_text("utf-8"))
    ],
)
def test_every_output_is_that_of_a_run(page, monkeypatch):
    if "deploy" in page.name:
        monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        for name in ("skops", "mlflow", "skl2onnx", "onnxruntime"):
            pytest.importorskip(name)
    text = page.read_text("utf-8")
    assert text == as_run(text, str(page)), f"To bring it up to date: python tests/manual.py {page}"


@pytest.mark.parametrize(
    "page",
    [
        "```python\nprint(0.5)\n```\n\n```text\n0.00001\n```\n",
        "```python\nprint(0.5)\n```\n",
        "It prints:\n\n```text\n0.5\n```\n",
    ],
)
def test_a_wrong_missing_or_stray_output_is_noticed(page):
    assert as_run(page) != page


@cache
def rendered(page):
    return markdown.markdown(page.read_text("utf-8"), extensions=["toc", "tables", "fenced_code"])


def broken_links(page):
    for target in re.findall(r'<(?:a|img)[^>]* (?:href|src)="(?!https?:)([^"]*)"', rendered(page)):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        if not path.is_file() or (anchor and f' id="{anchor}"' not in rendered(path)):
            yield target


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_and_anchors_exist(page):
    assert list(broken_links(page)) == []


def test_a_broken_link_is_noticed(tmp_path):
    (page := tmp_path / "page.md").write_text("# A b\n[x](#a-b) [x](page.md#c) ![x](none.png)")
    assert list(broken_links(page)) == ["page.md#c", "none.png"]


@pytest.mark.slow
@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples_run(example, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_parameter_is_documented_in_order(name):
    kind = getattr(skpacbayes, name)
    section = kind.__doc__.split("Parameters\n")[1].split("Attributes\n")[0]
    assert re.findall(r"^ *(\w+) : ", section, re.MULTILINE) == list(
        inspect.signature(kind).parameters
    )


def test_the_whole_job_takes_under_30_lines():
    assert len((ROOT / "examples/whole_job.py").read_text("utf-8").splitlines()) < 30
