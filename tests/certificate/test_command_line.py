"""A reviewer with only the JSON: `read_certificate` and ``python -m skpacbayes``."""

import json
import os
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest

from skpacbayes import PACBayesLogisticClassifier, certify_metrics, read_certificate
from skpacbayes.__main__ import main

X = np.random.default_rng(0).normal(size=(400, 2))
Y = np.where(X[:, 0] > 0, "陽性", "négatif")
MODEL = PACBayesLogisticClassifier(split_prior=True).fit(X, Y)
METRICS = certify_metrics(MODEL, X, Y, "recall", require={"recall": 0.9999})
TESTS = Path(__file__).parents[1]
RELEASED = [
    path for path in sorted(TESTS.glob("fixtures/**/*.json")) if b'"digest"' in path.read_bytes()
]


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "certificate.json").write_text(METRICS.to_json())
    return path


@pytest.mark.parametrize("certificate", [MODEL.certificate_, METRICS])
def test_a_path_text_or_bytes_gives_the_stored_class(certificate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, path = certificate.to_json(), Path("{run 1}.json")
    path.write_text(text, "utf-16")
    one_line = json.dumps(json.loads(text))
    for source in (path, str(path), text, one_line, "\ufeff" + text, text.encode()):
        assert read_certificate(source) == certificate


def test_what_is_no_certificate_is_named(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_certificate(str(tmp_path / "absent.json"))
    with pytest.raises(TypeError, match="a path, text or bytes; got dict"):
        read_certificate({})
    with pytest.raises(ValueError, match="it is empty"):
        read_certificate("")


def test_every_released_file_verifies_and_makes_a_page(tmp_path):
    assert len(RELEASED) > 10
    for path in RELEASED:
        assert main(["show", str(path), "--html", str(tmp_path / "page.html")]) == 0
        assert len(read_certificate(path).to_frame()) == (tmp_path / "page.html").read_text().count(
            "<td><svg"
        )


def test_verify_is_about_the_file_and_prints_the_verdict(file, capsys):
    assert main(["verify", str(file)]) == 0
    (line,) = capsys.readouterr().out.splitlines()
    assert "Verified: recall" in line and line.endswith("requirements not shown.")


@pytest.mark.parametrize("command", ["verify", "show"])
@pytest.mark.parametrize(
    "edit", [{"meets_requirements": True}, {"steps": ["Other"]}, {"delta": 0.01}]
)
def test_an_edited_file_gets_status_1(file, command, edit, capsys):
    file.write_text(json.dumps(json.loads(file.read_text()) | edit))
    assert main([command, str(file)]) == 1
    assert "Do not rely on it" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "No such file"),
        (b"", "it is empty"),
        (b"<!DOCTYPE html>", "no JSON object"),
        (b"\x80\x04\x95 a pickle", "no text"),
        (METRICS.to_json().encode()[:900], "not valid JSON"),
        (b'{"a": 1}', '"format_version" is missing'),
        (b'{"format": "skpacbayes certificate", "format_version": 99}', "Upgrade"),
        (b"{" + b" " * 5_000_000, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_and_status_2(contents, cause, tmp_path, capsys):
    path = tmp_path / "bad.json"
    if contents is not None:
        path.write_bytes(contents)
    assert main(["verify", str(path)]) == 2
    out, err = capsys.readouterr()
    assert not out and len(err.splitlines()) == 1 and cause in err and "bad.json" in err


def test_the_page_never_overwrites_the_certificate(file, capsys):
    assert main(["show", str(file), "--html", str(file)]) == 2
    assert "overwrite" in capsys.readouterr().err and read_certificate(file) == METRICS


@pytest.mark.slow
def test_show_runs_in_a_terminal_that_lacks_the_labels_letters(file):
    command = [sys.executable, "-m", "skpacbayes", "show", str(file)]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, capture_output=True, env=ascii_only, cwd=TESTS.parent)
    assert done.returncode == 0
    assert done.stdout.strip() == METRICS.summary().encode("ascii", "backslashreplace")


def test_a_full_disk_leaves_the_old_page_and_is_blamed_on_the_page(file, capsys):
    resource = pytest.importorskip("resource")
    (page := file.with_name("page.html")).write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        status = main(["show", str(file), "--html", str(page)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2 and capsys.readouterr().err.startswith(f"{page}: ")
    assert page.read_text() == "old" and set(file.parent.iterdir()) == {file, page}


@pytest.mark.skipif(os.name != "posix", reason="It needs links and modes.")
def test_a_page_keeps_its_mode_and_a_link_to_it(file):
    page, link = file.with_name("page.html"), file.with_name("latest.html")
    page.touch(0o600)
    link.symlink_to(page)
    assert main(["show", str(file), "--html", str(link)]) == 0
    assert link.is_symlink() and page.read_text() == METRICS.to_page()
    assert page.stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(os.name != "posix", reason="Windows has another error for it.")
@pytest.mark.parametrize(("edit", "status"), [({}, 0), ({"delta": 0.01}, 1)])
def test_a_closed_pipe_is_no_fault_of_the_certificate(file, edit, status, capsys):
    file.write_text(json.dumps(json.loads(file.read_text()) | edit))
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, redirect_stdout(pipe):
        assert main(["show", str(file)]) == status
    assert not capsys.readouterr().err
