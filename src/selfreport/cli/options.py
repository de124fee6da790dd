"""The options that commands share, and how they become settings."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from selfreport.errors import InputError


def one_of(*choices: str, help: str, flag: str | None = None, panel: str | None = None) -> Any:
    """Shown and completed here, and checked with the other settings."""
    names = [flag] if flag else []
    return Option(*names, metavar="|".join(choices), autocompletion=lambda: choices, help=help, rich_help_panel=panel)


Out = Annotated[Path | None, Option(help="The run folder. Default: under runs/, named after the settings.")]
Preset = Annotated[str, one_of("quick", "standard", "paper", help="How much is asked.")]
Method = Annotated[str, one_of("default", "published", help="'published' follows the paper's own procedure.")]
Seed = Annotated[int, Option(help="Fixes samples, splits and sampled text.")]
Use = Annotated[
    list[str] | None, Option(metavar="SLOT=NAME_OR_PATH", help="Fill a slot from a file, a folder of files, or 'none'.")
]
Limit = Annotated[list[str] | None, Option(metavar="SLOT=N", help="Use a seeded sample of N whole groups.")]
Set = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="Any setting of a study file, such as belief.thresholds.answer_mass=0.9."
    ),
]
Thinking = Annotated[str | None, one_of("off", "on", "both", help="Whether the model writes a trace before answering.")]
DropExperience = Annotated[
    bool, Option("--drop-experience-facts", help="Leave out facts about a model's feeling, sensing or awareness.")
]
Base = Annotated[
    list[str] | None, Option(metavar="MODEL", help="The checkpoint that the model was tuned from; once a model.")
]
Reference = Annotated[
    str | None, Option(metavar="MODEL", help="The parent of a fine-tuned model. Also run it, and test the differences.")
]
Added = Annotated[Path | None, Option("--add", metavar="DIRECTION", help="Add a saved direction at its layer.")]
Scale = Annotated[float | None, Option(help="The length of the added vector. Default: the one it was saved with.")]
Ablated = Annotated[Path | None, Option("--ablate", metavar="DIRECTION", help="Project a saved direction out.")]
After = Annotated[
    str | None, Option(metavar="CONDITION", help="Ask the belief questions after an induction, such as self_reference.")
]
_TALK, _API = "Conversations", "API models"
Conversations = Annotated[int | None, Option(help="How many, for each model and arm.", rich_help_panel=_TALK)]
Arms = Annotated[
    list[str] | None,
    one_of("standard", "neutral", "assigned", flag="--arm", help="An arm to run; repeat it.", panel=_TALK),
]
Induction = Annotated[
    bool, Option("--induction", help="Add the self-referential induction and its controls.", rich_help_panel=_TALK)
]
Judge = Annotated[
    str | None, Option(metavar="MODEL", help="Any chat model, or 'built-in' (the default).", rich_help_panel=_TALK)
]
Extractor = Annotated[
    str | None,
    Option(metavar="built-in|judge|MODEL", help="Who finds the prompt that a model chose.", rich_help_panel=_TALK),
]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="The server of api: models.", rich_help_panel=_API)]
Reasoning = Annotated[
    str | None, Option(metavar="EFFORT", help="The reasoning to ask for, such as low.", rich_help_panel=_API)
]
Concurrency = Annotated[
    list[str] | None, Option(metavar="[PROVIDER=]N", help="The most calls at once to a provider.", rich_help_panel=_API)
]
TokenBudget = Annotated[
    int | None, Option(help="Stop, resumably, when the run has used this many tokens.", rich_help_panel=_API)
]
DryRun = Annotated[bool, Option("--dry-run", help="Count the work and estimate its time; load no weights.")]
Device = Annotated[str, one_of("auto", "cpu", "cuda", "mps", help="Where the model runs.")]
_DTYPES = ("auto", "float32", "bfloat16", "float16", "bfloat16-float32", "8bit", "4bit")
Dtype = Annotated[str, one_of(*_DTYPES, help="The precision of its weights.")]
_SCALE = "Large models and clusters"
MaxMemory = Annotated[
    list[str] | None,
    Option(metavar="GPU_OR_cpu=SIZE", help="Memory to use there; the rest stays on disk.", rich_help_panel=_SCALE),
]
Workers = Annotated[int | None, Option(help="Processes that each hold the model, through Ray.", rich_help_panel=_SCALE)]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Join this Ray cluster.", rich_help_panel=_SCALE)]
Gpus = Annotated[float | None, Option("--gpus-per-worker", help="GPUs for each worker.", rich_help_panel=_SCALE)]
Trust = Annotated[bool, Option("--trust-remote-code", help="Let code from the model's repository run.")]


def pairs(flag: str, arguments: Sequence[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for argument in arguments or ():
        name, equals, value = argument.partition("=")
        if not (name and equals and value):
            raise InputError(f"{flag} takes NAME=VALUE; got {argument!r}.")
        if found.setdefault(name, value) != value:
            raise InputError(f"{flag} gives {name} twice. Keep one.")
    return found


def concurrency(arguments: Sequence[str] | None) -> dict[str, str]:
    """A bare number stands for every provider that is not named."""
    from selfreport.models.api.endpoints import PROVIDERS

    named = [argument for argument in arguments or () if "=" in argument]
    bare = {provider: argument for argument in arguments or () if "=" not in argument for provider in PROVIDERS}
    return bare | pairs("--concurrency", named)


def with_assignments(
    values: dict[str, Any], flags: dict[str, Any], assignments: Sequence[str] | None
) -> dict[str, Any]:
    """Adds the flags that were given, under their dotted names, and then what --set says."""
    given = {name: value for name, value in flags.items() if value is not False and value not in (None, [], {})}
    for name, value in (given | {name: typed(text) for name, text in pairs("--set", assignments).items()}).items():
        assign(values, name, value)
    return values


def assign(values: dict[str, Any], dotted: str, value: Any) -> None:
    *sections, name = dotted.split(".")
    for section in sections:
        values = values.setdefault(section, {})
        if not isinstance(values, dict):
            raise InputError(f"There is no setting {dotted!r}: {section} has no parts.")
    values[name] = value


def typed(text: str) -> Any:
    """A TOML value where it is one, else the text itself."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
