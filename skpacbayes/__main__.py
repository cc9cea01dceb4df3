"""Check or show a stored certificate: ``python -m skpacbayes verify|show FILE``."""

import argparse
import io
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ._certificate.access import headline_of
from ._certificate.reading import read_certificate
from ._certificate.report import ALTERED
from ._printing import one_line

_VERIFIED, _ALTERED, _FAILED = 0, 1, 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m skpacbayes",
        description="Check or show a certificate that was stored as JSON.",
        epilog="Exit status: 0 if the certificate verifies, 1 if it was altered, 2 if a file "
        "cannot be read or written. Whether it meets its requirements is printed, and is not in "
        "the status.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    verify = commands.add_parser("verify", help="check that it is whole, and recompute its bounds")
    show = commands.add_parser("show", help="print its report")
    for command in (verify, show):
        command.add_argument("file", type=Path, metavar="FILE", help="the certificate's JSON")
    show.add_argument("--html", type=Path, metavar="OUT", help="write the report as a web page")
    show.add_argument("--title", help="the web page's title")
    return parser


def _write_whole(path: Path, text: str) -> None:
    """Write a file so that a failure leaves the old one as it was."""
    if path.exists() and not path.is_file():
        path.write_text(text, "ascii")  # a pipe or a device has no old contents
        return
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent) as folder:
        (draft := Path(folder, path.name)).write_text(text, "ascii")
        if path.exists():
            path.open("a").close()  # a read-only page is refused, as writing in place would be
            shutil.copymode(path, draft)
        draft.replace(path)


def _print(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may lie outside its encoding
    try:
        print(text, flush=True)
    except OSError as error:
        # Python flushes again as it exits, and would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # a reader such as head has had enough
            raise


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    in_use = options.file  # what an error is about
    try:
        certificate = read_certificate(options.file)
        is_verified = certificate.verify()
        result = f"Verified: {headline_of(certificate)}." if is_verified else ALTERED
        text = one_line(f"{options.file}: {result}")
        if options.command == "show" and options.html is None:
            text = certificate.summary()
        elif options.command == "show":
            page, in_use = certificate.to_page(options.title), options.html
            if options.html.exists() and options.html.samefile(options.file):
                raise ValueError("The page would overwrite the certificate. Use another name.")
            _write_whole(options.html, page)
            text += one_line(f" Wrote {options.html}.")
        in_use = "standard output"
        _print(text)
    except (OSError, ValueError) as error:
        cause = f"{error.strerror or error}." if isinstance(error, OSError) else error
        print(one_line(f"{in_use}: {cause}"), file=sys.stderr)
        return _FAILED
    return _VERIFIED if is_verified else _ALTERED


if __name__ == "__main__":
    sys.exit(main())
