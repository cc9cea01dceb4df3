"""Every example and every Python block of the manual runs, and docstrings match signatures."""

import inspect
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from synthetic import both

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page):
    namespace = {"__name__": "__main__"}
    for number, block in enumerate(BLOCK.findall(page.read_text("utf-8")), start=1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples_run(example, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out


@both
def test_every_parameter_is_documented_in_order(kind):
    section = kind.__doc__.split("Parameters\n")[1].split("Attributes\n")[0]
    assert re.findall(r"^ *(\w+) : ", section, re.MULTILINE) == list(
        inspect.signature(kind).parameters
    )
