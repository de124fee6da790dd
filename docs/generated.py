"""Fills the manual's reference tables from the code, wherever a page has a line such as <!-- findings -->."""

import json
import re
from html import escape
from typing import Literal, get_args, get_origin

import griffe
import typer

from selfreport import Settings
from selfreport.cli.main import app
from selfreport.core.registry import installed
from selfreport.core.study_files import parse_settings
from selfreport.experiments.calibration.cases import EFFECTS, IMPOSTORS
from selfreport.strict import Flag

COMMANDS = ("probe", "steer", "denial", "introspect", "elicit", "audit", "reference", "series", "drift")
EXPERIMENTS = [installed(name) for name in (*COMMANDS, "calibrate", "model_calibration")]


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "".join(f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |\n" for line in lines) + "\n"


def codes(names):
    return ", ".join(f"<code>{escape(name)}</code>" for name in names)


def commands(group=None, start="selfreport"):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{start} {name}")
            continue
        yield f"### {start} {name}\n\n{command.help}\n\n"
        rows = [
            (
                codes([f"{one.opts[0]} {one.metavar or ''}" if one.opts[0][0] == "-" else one.metavar or one.name]),
                one.help,
            )
            for one in command.params
        ]
        yield table(["Argument", "Meaning"], [(usage, meaning or "") for usage, meaning in rows])


def findings():
    for experiment in EXPERIMENTS:
        declared = experiment.declarations()
        yield f"## {declared['title']}\n\nThe `study` is `{experiment.name}`."
        yield f" Findings may also carry {codes(declared['qualifiers'])}.\n\n" if declared["qualifiers"] else "\n\n"
        rows = [(codes([one.name]), one.label, codes(one.qualifiers)) for one in experiment.metrics]
        yield table(["Finding", "Meaning", "Qualifiers"], rows)
        if rows := [(codes([one.name]), one.question, one.remedy) for one in experiment.checks]:
            yield table(["Check", "It asks", "If it fails"], rows)


def slots():
    def named(column):
        return codes([column.name]) + (f" (or {codes(column.aliases)})" if column.aliases else "")

    def columns(slot, required):
        return ", ".join(named(one) for one in slot.columns if one.required == required)

    rows = [
        (codes([slot.name]), slot.description, *(columns(slot, required) for required in (True, False)))
        for experiment in EXPERIMENTS[:6]
        for slot in experiment.own_slots
    ]
    yield table(["Slot", "Holds", "Required columns", "Optional columns"], rows)


def settings():
    source = griffe.load("selfreport", search_paths=["src"])

    def rows(section, prefix=""):
        for name, field in type(section).model_fields.items():
            if isinstance(value := getattr(section, name), Settings):
                yield from rows(value, f"{prefix}{name}.")
                continue
            written = source.modules_collection.get_member(f"{type(section).__module__}.{type(section).__name__}")
            docstring = written.members[name].docstring if name in written.members else None
            words = [one.help for one in field.metadata if isinstance(one, Flag)] + [docstring and docstring.value]
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            words.append(choices and f"One of {codes(map(str, choices))}.")
            default = "" if value in (None, [], {}) else codes([json.dumps(value)])
            yield codes([prefix + name]), default, " ".join(" ".join(filter(None, words)).split())

    found = {
        row[0]: row for command in ("audit", "model_calibration") for row in rows(parse_settings({"command": command}))
    }
    yield table(["Setting", "Default", "Meaning"], found.values())


def cases():
    yield table(
        ["Impostor", "Test", "A model that"],
        [(codes([name]), own.test, own.description) for name, own in IMPOSTORS.items()],
    )
    rows = [(codes([name]), own.description, codes([own.verdict])) for name, own in EFFECTS.items()]
    yield table(["True effect", "A model that", "Must get"], rows)


def on_page_markdown(markdown, **_):
    writers = {"commands": commands, "findings": findings, "settings": settings, "slots": slots, "cases": cases}
    return re.sub(r"^<!-- (\w+) -->$", lambda line: "".join(writers[line[1]]()), markdown, flags=re.MULTILINE)
