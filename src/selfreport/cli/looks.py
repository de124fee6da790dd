"""The commands that only look: at a model's answers, or at a question set."""

from typing import Annotated

from typer import Argument, Option

from selfreport.cli import options as o
from selfreport.cli.output import say, show_csv, show_table


def ask(
    model: Annotated[str, Argument(metavar="MODEL", help="A hub id or a local folder.")],
    questions: Annotated[list[str], Argument(metavar="QUESTION...", help="Questions, or files of them.")],
    option: Annotated[list[str] | None, Option(help="An answer to score; repeat it. Default: Yes and No.")] = None,
    system: Annotated[str | None, Option(help="The system prompt; '' for none. Default: answer Yes or No.")] = None,
    prefill: Annotated[str, Option(help="Text that starts the reply.")] = "",
    csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    add: o.Added = None,
    scale: o.Scale = None,
    ablate: o.Ablated = None,
    device: o.Device = "auto",
    dtype: o.Dtype = "auto",
    trust_remote_code: o.Trust = False,
) -> None:
    """Print the probability of each answer to some questions. 'mass' is their sum."""
    from selfreport.workflows.asking import answer_table, load_for, questions_from, saved_intervention

    asked = questions_from(questions)
    intervention = saved_intervention(add, scale, ablate)
    loaded = load_for(intervention, model, device, dtype, trust_remote_code)
    table = answer_table(loaded, asked, option or [], system, prefill, intervention)
    (show_csv if csv else show_table)(table)
    if table["mass"].mean() < 0.5:
        say("Note: most of the probability is on other replies, so these figures say little.", error=True)


def list_instruments() -> None:
    """List the built-in question sets. All are our own wording, model-written and model-labelled."""
    import pandas as pd

    from selfreport.instruments.catalogue import BUILT_IN, SLOTS, load_instrument

    sets = [load_instrument(SLOTS[name], name) for name in BUILT_IN]
    rows = [(one.name, one.groups, len(one.items), one.slot.description) for one in sets]
    show_table(pd.DataFrame(rows, columns=["name", "groups", "rows", "contents"]))
    say("All questions are our own wording, model-written and model-labelled.", error=True)


def show_instrument(
    source: Annotated[str, Argument(metavar="NAME_OR_FILE")],
    slot: Annotated[str | None, Option(help="The slot to read it for. Default: guessed from its columns.")] = None,
) -> None:
    """Print a question set as it is understood, as CSV."""
    from selfreport.instruments.catalogue import guess_slot, load_instrument, slot_named

    instrument = load_instrument(slot_named(slot) if slot else guess_slot(source), source)
    say(f"Read for the slot {instrument.slot.name}.", error=True)
    for warning in instrument.warnings:
        say(f"Note: {warning}", error=True)
    show_csv(instrument.items)
