"""Runs the code in a page of the manual, and finds what the page says that it prints.

`python tests/manual.py [PAGE ...]` writes what it does print into the pages.
"""

import contextlib
import io
import re
import shlex
import sys
import tempfile
from pathlib import Path

from skpacbayes.__main__ import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Code and any output that follows it, a terminal's commands and answers, or an output of nothing.
BLOCK = re.compile(
    r"^```python\n(?P<code>.*?)^```\n(?:\n```text\n.*?^```\n)?"
    r"|^```console\n(?P<session>.*?)^```\n"
    r"|^```text\n.*?^```\n",
    re.DOTALL | re.MULTILINE,
)


def printed(function, *arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        function(*arguments)
    return "".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines())


def as_run(text, name="page"):
    """Return a page with each output replaced by that of a run. Its blocks share their names."""
    namespace = {"__name__": "__main__"}

    def run(block):
        if code := block["code"]:
            line = text.count("\n", 0, block.start("code"))
            output = printed(exec, compile("\n" * line + code, name, "exec"), namespace)
            return f"```python\n{code}```\n" + (f"\n```text\n{output}```\n" if output else "")
        if block["session"]:
            commands = re.findall(r"^(\$ python -m skpacbayes (.*)\n)", block["session"], re.M)
            answers = (line + printed(main, shlex.split(words)) for line, words in commands)
            return f"```console\n{''.join(answers)}```\n"
        return ""

    return BLOCK.sub(run, text)


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            page.write_text(as_run(page.read_text("utf-8"), str(page)), "utf-8")
