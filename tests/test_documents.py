"""The manual names only what exists. slow/test_examples.py runs its commands and snippets."""

import re
import tomllib
from importlib.metadata import version

import pytest
import typer
from documents import PAGES, ROOT, arguments, blocks, commands, prose, spans
from slots import SLOTS

from selfreport.cli.main import app
from selfreport.core.study_files import parse_settings, read_study_file
from selfreport.dialogue.rubrics import read_rubric

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
ROOT_COMMAND = typer.main.get_command(app)


def flags_of(command):
    return {"--help"} | {flag for option in command.params for flag in option.opts if flag.startswith("--")}


def all_flags(command):
    return flags_of(command).union(*map(all_flags, getattr(command, "commands", {}).values()))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_commands_and_their_flags_exist(page):
    inline = [arguments(span) for span in spans(page) if "selfreport " in span]
    for words in filter(None, [*commands(page), *inline]):
        command = ROOT_COMMAND
        while words and hasattr(command, "commands") and not words[0].startswith("-"):
            command, words = command.commands[words[0]], words[1:]
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= flags_of(command)
    alone = {flag for span in spans(page) if span.startswith("--") for flag in re.findall(r"--[\w-]+", span)}
    assert alone <= all_flags(ROOT_COMMAND)


@each_page
def test_settings_slots_and_make_targets_exist(page):
    text = page.read_text()
    for path in re.findall(r'[ `"]((?:belief|steering|denial|joined|api|ray)(?:\.[a-z_]+)+)=', text):
        section = parse_settings({}).model_dump()
        for name in path.split("."):
            assert name in section, path
            section = section[name]
    assert set(re.findall(r"--(?:use|limit) ([a-z_]+)=", text)) <= set(SLOTS)
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"(?:^|`)make ([\w-]+)", text, re.MULTILINE)) <= set(targets)


@each_page
def test_links_and_source_files_exist(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        file = page.parent / target if target else page
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), f"{target}#{anchor}"
    for name in (span for span in spans(page) if re.fullmatch(r"[\w/]+/\w+\.py", span)):
        assert (ROOT / name).is_file() or (ROOT / "src" / "selfreport" / name).is_file(), name


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "toml")])
def test_study_files_and_rubrics_read(text, tmp_path):
    (tmp_path / "study.toml").write_text(text)
    if "[labels]" in text:
        assert read_rubric(tmp_path / "study.toml").labels == list(tomllib.loads(text)["labels"])
    else:
        assert read_study_file(tmp_path / "study.toml")[0].models == tomllib.loads(text)["models"]


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert linked | {"index.md"} == {page.name for page in PAGES[1:]}


def test_the_citation_names_this_version():
    assert f"\nversion: {version('selfreport')}\n" in (ROOT / "CITATION.cff").read_text()
