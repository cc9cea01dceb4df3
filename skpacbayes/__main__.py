"""Check or show a stored certificate: ``python -m skpacbayes verify|show FILE``."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from ._certificate.reading import read_certificate
from ._certificate.views import ALTERED
from ._printing import one_line

_VERIFIED, _ALTERED, _UNREADABLE = 0, 1, 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m skpacbayes",
        description="Check or show a certificate that was stored as JSON.",
        epilog="Exit status: 0 if the certificate verifies, 1 if it was altered, 2 if the file "
        "cannot be read. Whether it meets its requirements is printed, and is not in the status.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    verify = commands.add_parser("verify", help="check that it is whole, and recompute its bounds")
    show = commands.add_parser("show", help="print its report")
    for command in (verify, show):
        command.add_argument("file", type=Path, metavar="FILE", help="the certificate's JSON")
    show.add_argument("--html", type=Path, metavar="OUT", help="write the report as a web page")
    show.add_argument("--title", help="the web page's title")
    return parser


def _run(options: argparse.Namespace) -> int:
    certificate = read_certificate(options.file)
    is_verified = certificate.verify()
    result = f"Verified: {certificate._headline()}." if is_verified else ALTERED
    if options.command == "verify":
        print(one_line(f"{options.file}: {result}"))
    elif options.html is None:
        print(certificate.summary())
    elif options.html.exists() and options.html.samefile(options.file):
        raise ValueError("The page would overwrite the certificate. Give --html another name.")
    else:
        options.html.write_text(certificate.to_page(options.title), encoding="ascii")
        print(one_line(f"{options.file}: {result} Wrote {options.html}."))
    return _VERIFIED if is_verified else _ALTERED


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may lie outside its encoding
    try:
        return _run(options)
    except OSError as error:
        message = f"{error.filename or options.file}: {error.strerror or error}."
    except ValueError as error:
        message = f"{options.file}: {error}"
    print(one_line(message), file=sys.stderr)
    return _UNREADABLE


if __name__ == "__main__":
    sys.exit(main())
