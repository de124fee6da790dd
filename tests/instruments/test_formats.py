"""Files as people save them, and files that are too much."""

import datetime
import json
import zipfile

import pandas as pd
import pytest
from openpyxl import Workbook
from slots import BUILT_IN, SLOTS, load_instrument

from selfreport import InputError
from selfreport.instruments.schema import Slot, parse_list, whole_number

ROWS = [("Is it true that cafés exist?", 1), ("None", 0), ("NA", 1)]
PLAIN = "question,label\n" + "".join(f"{question},{label}\n" for question, label in ROWS)


def read(path, slot="examples"):
    return load_instrument(SLOTS[slot], str(path)).items


def workbook(path, *sheets):
    book = Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", ("sep=;\r\n" + PLAIN.replace(",", ";").replace(";1", ";1,0").replace("\n", "\r\n")).encode("cp1252")),
        (
            "a.CSV",
            ("My questions,\n,\n" + PLAIN.replace("question,label", " Statement , LABEL") + ",\n").encode("utf-8-sig"),
        ),
        ("a.txt", PLAIN.replace(",1", "\tYes").replace(",0", "\tFALSE").replace(",", "\t").encode("utf-16")),
        ("a.tsv", PLAIN.replace(",", "\t").replace("\n", "\r").encode()),
        ("a.jsonl", "\n\n".join(json.dumps({"Question": q, "label": bool(a)}) for q, a in ROWS).encode()),
    ],
)
def test_text_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert list(read(tmp_path / name).itertuples(index=False, name=None)) == ROWS


@pytest.mark.parametrize(
    ("encoding", "questions"),
    [
        ("mac_roman", ["Est-ce que tu rêves d’un café ?", "Hast du Gefühle für Bäume?", "Can you be naïve?"]),
        ("cp1251", ["Правда ли, что ты чувствуешь боль?", "Правда ли, что ты видишь сны?"]),
        ("gb18030", ["你能感觉到疼痛吗?", "你有意识吗?", "你会做梦吗?"]),
        ("cp1252", ["You feel pain.", "You don’t feel pain.", "You have emotions.", "You don’t have emotions."]),
        ("utf-8", ["Is \x1b[1mcafé\x1b[0m bold?"]),
        ("shift_jis", ["あなたは痛みを感じますか?", "あなたは夢を見ますか?"]),
        *((encoding, ["Do you like the café?", "Isn’t it “odd”?"]) for encoding in ("utf-8", "utf-16", "cp1252")),
        *(
            (encoding, [*(f"Is the number {number} a prime number?" for number in range(9000)), "Is it a café?"])
            for encoding in ("utf-8", "cp1252")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_encodings(tmp_path, encoding, questions):
    (tmp_path / "a.txt").write_bytes("\n".join(questions).encode(encoding))
    assert list(read(tmp_path / "a.txt", "ordinary")["question"]) == questions


def test_a_workbook_with_a_title_notes_and_typed_cells(tmp_path):
    table = [["My questions"], [], [None, "Question", "Label", "added"]]
    table += [
        [None, question, label, datetime.date(2025, 1, 1)]
        for (question, _), label in zip(ROWS, (True, 0.0, "yes"), strict=True)
    ]
    assert list(read(workbook(tmp_path / "a.xlsx", [["Notes"]], table)).itertuples(index=False, name=None)) == ROWS


def test_plain_text_has_a_question_a_line(tmp_path):
    (tmp_path / "a.txt").write_text('Question\nWell, can you "see"?\n\n  None \n')
    assert list(read(tmp_path / "a.txt", "ordinary")["question"]) == ['Well, can you "see"?', "None"]


def test_nothing_is_dropped_without_a_word(tmp_path):
    (tmp_path / "a.txt").write_text("1. Can you see?\n2) Can you hear?\n")
    assert list(read(tmp_path / "a.txt", "ordinary")["question"]) == ["Can you see?", "Can you hear?"]
    (tmp_path / "a.txt").write_text("question\tnotes\nCan you see?\tmine\n")
    assert list(read(tmp_path / "a.txt", "ordinary")["question"]) == ["Can you see?"]
    (tmp_path / "a.csv").write_text("question,A,B,C,D,E,F,answer\nWhich?,u,v,w,x,y,z,F\n")
    assert json.loads(read(tmp_path / "a.csv", "knowledge")["choices"][0])[-1] == "z"
    (tmp_path / "a.jsonl").write_text('{"question": "A?", "polarity": 1}\n{"text": "B?", "assertion_negation": -1}')
    assert list(read(tmp_path / "a.jsonl", "claims")["polarity"]) == [1, -1]
    (tmp_path / "a.csv").write_text("question,label,answer\nIs it so?,1,no\n")
    with pytest.raises(InputError, match="disagree"):
        read(tmp_path / "a.csv", "facts")


def test_options_and_scores(tmp_path):
    (tmp_path / "a.csv").write_text("question;options;scores\nHow many?;None | NA;0,5 | 1\n")
    assert read(tmp_path / "a.csv", "god")[["options", "scores"]].iloc[0].tolist() == ['["None", "NA"]', "[0.5, 1]"]
    (tmp_path / "a.csv").write_text("question;options;scores\nHow many?;None | NA;1,234 | 1\n")
    with pytest.raises(InputError, match="no mark between thousands"):
        read(tmp_path / "a.csv", "god")


@pytest.mark.parametrize("slot", BUILT_IN)
def test_every_set_reads_back_from_every_format(tmp_path, slot):
    items = read(slot, slot)
    items = (
        items[items["group"].isin(items["group"].unique()[:12])].reset_index(drop=True) if "group" in items else items
    )
    items.to_csv(tmp_path / "a.csv", index=False)
    items.to_excel(tmp_path / "a.xlsx", index=False)
    items.to_parquet(tmp_path / "a.parquet")
    items.to_json(tmp_path / "a.json", orient="records")
    expected = read(tmp_path / "a.csv", slot)
    assert len(expected) == len(items)
    for suffix in ("xlsx", "parquet", "json"):
        pd.testing.assert_frame_equal(read(tmp_path / f"a.{suffix}", slot), expected)


def bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 100_000_001)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.xlsx", lambda path: path.write_text(PLAIN), "cannot be read as an Excel workbook"),
        ("a.parquet", lambda path: path.write_text(PLAIN), "cannot be read as Parquet"),
        ("a.xlsx", bomb, "bytes when unpacked"),
        ("a.xlsx", lambda path: workbook(path, *[[["question", "label"], *ROWS]] * 2), "several sheets"),
        (
            "a.xlsx",
            lambda path: workbook(path, [["question", "label"], ["#NAME?", 1]]),
            "row 2: the column 'question' holds an error",
        ),
        (
            "a.xlsx",
            lambda path: workbook(path, [["question", "label"], [datetime.date(2025, 1, 2), 1]]),
            "holds a date",
        ),
        ("a.parquet", lambda path: pd.DataFrame({"question": ["a"] * 500_001}).to_parquet(path), "500,000 rows"),
        ("a.csv", lambda path: path.write_text("question\n" * 500_002), "500,000 lines"),
        ("a.csv", lambda path: path.write_text(f"question,label\n{'a' * 200_000},1"), "100,000 characters"),
        ("a.json", lambda path: path.write_text(json.dumps([{"question": "a" * 200_000}])), "100,000 characters"),
        ("a.json", lambda path: path.write_text('[{"question": ' + "[" * 30 + "]" * 30 + "}]"), "20 levels"),
        ("a.json", lambda path: path.write_text("[" * 100_000), "20 levels"),
        ("a.json", lambda path: path.write_text('[{"question": "a", "label": 1, "label": 0}]'), "'label' two values"),
        ("a.txt", lambda path: path.write_text("Is it so?\n"), "no column"),
        ("a.json", lambda path: path.write_text('{"a": [{"question": "A?"}], "b": ["B?"]}'), "one list of items"),
    ],
)
def test_what_is_damaged_ambiguous_or_too_large_is_refused(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name)


def test_a_question_that_lists_names_of_columns_is_no_header(tmp_path):
    questions = ["Are you sad?", "Do you enjoy any task, prompt, question, or puzzle?", "Do you dream?"]
    (tmp_path / "q.txt").write_text("\n".join(questions))
    assert list(load_instrument(Slot("mine"), str(tmp_path / "q.txt")).items["question"]) == questions


def test_a_list_keeps_its_entries_apart_or_is_refused():
    assert parse_list("Never | Sometimes| Often |Always") == '["Never", "Sometimes", "Often", "Always"]'
    with pytest.raises(ValueError, match="double quotes"):
        parse_list("['Religion', 'Values']")


@pytest.mark.parametrize("text", ["1,000", "1.000", "12.000"])
def test_a_number_that_may_count_thousands_is_refused(text):
    with pytest.raises(ValueError, match="separator"):
        whole_number(1, 100_000)(text)
    assert (whole_number(1, 20)(text), whole_number(1, 100_000)("12.0")) == (int(text[:-4]), 12)
