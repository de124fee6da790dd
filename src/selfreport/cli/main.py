"""The `selfreport` command: its subcommands, its messages and its exit status."""

import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from selfreport.cli import chatting, inspecting, judging, running
from selfreport.cli.output import say
from selfreport.errors import InputError, RunStopped


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"Note: {record.getMessage()}", error=True)


class _Commands(TyperGroup):
    """Gives each expected failure one message and its exit status."""

    def invoke(self, context: Any) -> Any:
        notices = _Notices()
        logging.getLogger("selfreport").addHandler(notices)
        try:
            return super().invoke(context)
        except InputError as error:
            say(f"Error: {error}", error=True)
            raise typer.Exit(2) from None
        except RunStopped as error:
            say(f"Stopped: {error}\nFinished work is saved.", error=True)
            raise typer.Exit(1) from None
        except KeyboardInterrupt:
            say("Stopped. Finished work is saved: the same command picks up from here.", error=True)
            raise typer.Exit(1) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            say(f"Error: {error}. Finished work is saved: mend this and run the same command again.", error=True)
            raise typer.Exit(1) from None
        finally:
            logging.getLogger("selfreport").removeHandler(notices)


app = typer.Typer(
    cls=_Commands,
    help="Measure what a language model says about its own mind, and how far each result can be trusted.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"selfreport {version('selfreport')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


for name, (summary, sections) in running.STUDIES.items():
    app.command(name, help=summary)(running.study_command(name, sections))
for command in (
    running.run,
    running.calibrate,
    judging.judge,
    judging.sheet,
    running.score,
    inspecting.ask,
    chatting.chat,
    inspecting.export,
    running.report,
):
    app.command()(command)
instruments = typer.Typer(help="The question sets.", no_args_is_help=True)
instruments.command("list")(inspecting.list_instruments)
instruments.command("show")(inspecting.show_instrument)
instruments.command("fetch")(inspecting.fetch_instruments)
app.add_typer(instruments, name="instruments")


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    app(arguments, prog_name="selfreport")
