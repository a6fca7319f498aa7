"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import atexit
import gc
import io
import signal
import sys
import warnings
from functools import cache
from typing import Annotated, NoReturn

import typer

import fuzzsweep
from fuzzsweep.pipeline.cli import reporting, running, segmenting, starting, upkeep

app = typer.Typer(
    help="Fast, resumable comparisons of fuzzy clustering and segmentation methods.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(running.run)
app.command()(running.plan)
app.command()(running.status)
app.command()(reporting.report)
app.command()(reporting.rank)
app.command()(reporting.export)
app.command()(upkeep.merge)
app.command()(upkeep.clean)
app.command()(segmenting.segment)
app.command("list")(starting.list_built_in)
app.command()(starting.init)
app.command()(starting.fetch)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"fuzzsweep {fuzzsweep.__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Declares the options that come before any command."""


def _stop(status: int, message: str) -> NoReturn:
    print(f"fuzzsweep: {message}", file=sys.stderr)
    sys.exit(status)


@cache  # so each is said once, even where a library resets the record of past warnings
def _caution(message: str) -> None:
    print(f"fuzzsweep: warning: {' '.join(message.split())}", file=sys.stderr)


def _show_warning(message: Warning | str, *source: object, **more: object) -> None:
    _caution(str(message))


def main() -> None:
    # Importing the libraries makes a million objects that all live to the end. Sifting them for
    # garbage, on the way and at exit, would be a quarter of a short command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows encodes a pipe or a file as cp1252
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = _show_warning
    try:
        app(prog_name="fuzzsweep")
    except ValueError as error:
        _stop(2, str(error))
    except OSError as error:
        _stop(3, f"{error}. Finished work is kept: put that right, and run the same command again.")
