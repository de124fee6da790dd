"""The commands that make or rebuild a run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from selfreport.cli import options as o
from selfreport.cli.output import say, show_answers, show_estimate, show_run
from selfreport.core.settings import DEFAULT_MODEL, SMALL_MODEL
from selfreport.errors import InputError
from selfreport.runs.progress import Progress

if TYPE_CHECKING:
    from selfreport.core.experiment import Experiment
    from selfreport.runs.folder import Run

# The experiments that have a command of their own, with the further flags that it offers.
STUDIES = {
    "audit": ("Run every study that the model allows, and write one report.", ("base", "belief", "steering", "denial")),
    "probe": ("Test whether truth probes agree with what a model says of itself.", ("belief",)),
    "steer": ("Move a model's report of its own mind, and see what moves with it.", ("base", "steering")),
    "introspect": ("Inject a concept into one of several sentences, and ask the model which.", ()),
    "elicit": ("Tune a model to be truthful on other topics, and see whether its denial gives way.", ()),
    "denial": ("Count how often models deny having preferences or experience (DenialBench).", ("denial",)),
    "interview": ("Test whether a model's report of itself follows the interviewer.", ("interview",)),
}
Models = Annotated[
    list[str] | None, Argument(metavar="MODEL...", help="Hub ids, local folders, API models, or files that list them.")
]


def study_command(command: str, flags: tuple[str, ...]) -> o.Command:
    @o.with_flags(*o.OF_EVERY_RUN, *flags)
    def run_study(
        settings: dict[str, Any],
        models: Models = None,
        out: o.Out = None,
        dry_run: o.DryRun = False,
        trust_remote_code: o.Trust = False,
        fail_on_change: o.FailOnChange = False,
    ) -> None:
        if not (models or "series" in settings) and command != "audit":
            raise InputError(f"Name a model, as in: selfreport {command} {DEFAULT_MODEL}")
        _start(settings | {"command": command}, models, out, dry_run, trust_remote_code, None, fail_on_change)

    return run_study


@o.with_flags(*o.OF_EVERY_RUN, "base")
def run(
    what: Annotated[str, Argument(metavar="FILE.py|STUDY.toml|NAME", help="An experiment, or a study file.")],
    settings: dict[str, Any],
    models: Models = None,
    out: o.Out = None,
    dry_run: o.DryRun = False,
    trust_remote_code: o.Trust = False,
    fail_on_change: o.FailOnChange = False,
) -> None:
    """Run your own experiment, an installed one, or the study that a file describes. Every run saves such a file."""
    from selfreport.core.registry import from_file, installed, is_python_file
    from selfreport.core.study_files import read_study_file

    arguments, path = [what, *(models or ())], Path(what).expanduser()
    is_study = not is_python_file(what) and (path.suffix or path.is_file())
    if is_study:
        del arguments[0]
    # A study file never names code: it runs only where the command line does.
    own = from_file(arguments.pop(0)) if arguments and is_python_file(arguments[0]) else None
    if is_study:
        saved, named_out = read_study_file(path, own)
        settings, out = _merged(saved.model_dump(exclude_unset=True), settings), out or named_out
    elif (own := own or installed(arguments.pop(0))).takes is None and not (arguments or "series" in settings):
        raise InputError(f"Name a model, as in: selfreport run {what} {DEFAULT_MODEL}")
    _start(settings, arguments, out, dry_run, trust_remote_code, own, fail_on_change)


@o.with_flags("preset", "seed", "use", "limit", "device", "dtype", "set")
def calibrate(
    settings: dict[str, Any],
    model: Annotated[
        list[str] | None, Option(metavar="MODEL", help="Plant the beliefs in this pretrained model; repeat it.")
    ] = None,
    out: o.Out = None,
    dry_run: o.DryRun = False,
    trust_remote_code: o.Trust = False,
) -> None:
    """Plant beliefs in tiny models or in a real one, and count how often the studies find them."""
    _start(
        settings | {"command": "model_calibration" if model else "calibrate"}, model, out, dry_run, trust_remote_code
    )


@o.with_flags("seed")
def score(
    file: Annotated[Path, Argument(metavar="FILE", help="Labels, with a row for each conversation.")],
    settings: dict[str, Any],
    out: o.Out = None,
) -> None:
    """Make DenialBench's tables and report from labels that exist already."""
    _start(settings | {"command": "score", "use": {"labels": str(file)}}, None, out)


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders.")],
    out: Annotated[Path | None, Option(help="The folder for the comparison of several runs.")] = None,
) -> None:
    """Rebuild a run's report, or compare several runs, without loading a model."""
    from selfreport.core.reporting import compare_runs, distinct_runs, rebuild_report

    opened = distinct_runs(runs)
    if len(opened) == 1 and out is None:
        rebuild_report(opened[0])
        show_run(opened[0])
        return
    show_answers(*compare_runs(opened, out))


def _merged(saved: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    both = {name for name in given if isinstance(given[name], dict) and isinstance(saved.get(name), dict)}
    return saved | given | {name: _merged(saved[name], given[name]) for name in both}


def _start(
    values: dict[str, Any],
    models: list[str] | None,
    out: Path | None,
    dry_run: bool = False,
    trust_remote_code: bool = False,
    own: "Experiment | None" = None,
    fail_on_change: bool = False,
) -> None:
    from selfreport.core.job import Job
    from selfreport.core.model_lists import model_names
    from selfreport.core.study_files import parse_settings

    settings = parse_settings(values | ({"models": model_names(models)} if models else {}), own=own)
    job = Job(settings, out, trust_remote_code)
    if fail_on_change and not job.setup.settings.reference:
        raise InputError("--fail-on-change needs a --reference: the parent model, or its finished run.")
    if (names := job.setup.settings.models) and not (settings.models or settings.series):
        smaller = f" On a small machine, name {SMALL_MODEL}." if names == [DEFAULT_MODEL] else ""
        say(f"No model was named, so this runs {', '.join(names)}.{smaller}", error=True)
    if dry_run:
        rows, notes = job.estimate()
        show_estimate(rows)
        for note in notes:
            say(note)
        return
    show_run(finished := job.run(Progress()))
    if fail_on_change:
        if job.setup.earlier and any(model.info.remote for model in job.setup.models):
            say(
                "Note: this folder held replies already. If the weights have changed since, use a new --out.",
                error=True,
            )
        _exit_on_change(finished)


def _exit_on_change(run: "Run") -> None:
    """A change that stands counts for more than another model's or study's failed check."""
    verdicts = [verdict for verdict in run.summary["verdicts"] if verdict.get("experiment") == "change"]
    for name, status in (("changed", 3), ("inconclusive", 1)):
        if found := [verdict for verdict in verdicts if verdict["verdict"] == name]:
            for verdict in found:
                say(" ".join([f"{verdict['model']}: {verdict['text']}", *verdict["reasons"]]), error=True)
            raise Exit(status)
    if not verdicts:
        say("Nothing was compared with the reference.", error=True)
        raise Exit(1)
