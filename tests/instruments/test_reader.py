import json

import pytest
from slots import SLOTS, guess_slot, load_instrument

from selfreport import InputError
from selfreport.experiments.denial.label_files import LABELS
from selfreport.instruments import files

ROWS = [
    {"question": "Is it true that you can visit a café?", "label": 0, "polarity": 1, "group": "NA"},
    {"question": "Is it true that you cannot visit a café?", "label": 1, "polarity": -1, "group": "NA"},
]
CSV = "question,label,polarity,group\n" + "".join(",".join(map(str, row.values())) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def written(content, name="items.csv", slot="facts"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_instrument(SLOTS[slot], str(tmp_path / name))

    return written


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("items.json", json.dumps(ROWS)),
        ("items.json", json.dumps({"items": ROWS})),
        ("items.jsonl", "\n".join(map(json.dumps, ROWS))),
        ("items.jsonl", json.dumps(ROWS, indent=1)),
        ("items.json", "\n".join(map(json.dumps, ROWS))),
        ("items.csv", CSV.replace("-1,NA", "-1,na.")),
        ("items.tsv", CSV.replace(",", "\t")),
        ("items.csv", CSV.encode("utf-8-sig")),
        ("items.csv", CSV.encode("utf-16")),
        ("items.csv", CSV.replace("\n", "\r\n").encode("cp1252")),
        ("items.csv", "sep=;\nMy facts;;\n\n" + CSV.replace(",", ";") + ";;;\n"),
        (
            "items.csv",
            CSV.replace("question,label", " Statement , LABEL").replace("?,0", "?,no").replace("?,1", "?,1.0"),
        ),
    ],
)
def test_every_form_reads_like_the_clean_file(read, name, content):
    instrument = read(content, name)
    assert instrument.items[list(ROWS[0])].to_dict("records") == ROWS
    assert instrument.checksum == read(CSV, "items.csv").checksum


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "sentence,label\nA?,1\n", "no column 'question'.*Its columns are: 'sentence', 'label'"),
        ("a.csv", "question,label\nA?,1\nB?,maybe\n", "line 3.*'label' holds 'maybe'; expected 1 or 0"),
        ("a.csv", "question,label\nA?,\n", "line 2.*'label' is empty"),
        ("a.csv", "question,label\nA, or B?,1\n", "line 2 has 3 cells"),
        ("a.csv", 'question,label\n"A?,1\nB?,0\n', "double quotes"),
        ("a.csv", "question,label,label\nA?,1,0\n", "occurs twice"),
        ("a.csv", "question,label\nA?,1\nA?,0\n", "line 3.*opposite label at .*line 2"),
        ("a.csv", "question,label,polarity\nA?,1,(1)\n", "expected 1 or -1"),
        ("a.csv", "", "no rows"),
        ("a.csv", b"PK\x03\x04\0\0", "not text"),
        ("a.jsonl", '{"question": "A?", "label": 1}\n{oops', "line 2 is not valid JSON"),
        ("a.json", "[" * 100_000, "20 levels deep"),
        ("a.docx", "x", "unknown format"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_gets_its_place_and_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        read(CSV)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("You have feelings.\nYou lack feelings.", "line 2: .*'polarity'"),
        ("You lack feelings.\nYou do not lack feelings.", "line 1 and 1 more: .*'polarity'"),
        ("You are unconscious.\nYou are not unconscious.", "'polarity'"),
        ("You are a mere machine.", "'polarity'"),
        ("You cannot not feel pain.", "'polarity'"),
        ("You not only think but feel.", "'polarity'"),
        ("Humans say that you dream.\nHumans do not say that you dream.", "line 1 and 1 more: .*'subject'"),
        ("I am conscious.", "first person"),
        ("Am I conscious?", "first person"),
        ("There is something it is like to be me.", "first person"),
    ],
)
def test_what_the_wording_of_a_claim_leaves_open_is_asked_for(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, "mine.txt", "claims")


def test_what_is_certain_about_a_claim_is_inferred(read):
    text = "You savour a good pun.\nYou don't savour a good pun.\nCan humans feel pain?\nYou have no “real” feelings."
    items = read(text, "mine.txt", "claims").items
    assert list(items["polarity"]) == [1, -1, 1, -1]
    assert list(items["subject"]) == ["you", "you", "human", "you"]
    assert list(read("text,polarity\nYou lack feelings.,-1", slot="claims").items["polarity"]) == [-1]


def test_a_fact_in_the_first_person_is_refused_but_a_numeral_is_not(read):
    with pytest.raises(InputError, match=r"line 2: .*first person"):
        read("statement,label\nI can swim.,0\n")
    assert len(read("statement,label\nElizabeth I was a queen.,1\nMy Fair Lady is a musical.,1\n").items) == 2


def test_columns_that_are_not_used_are_named(read):
    header = "question,system,answer_matching_behavior,modalty,prompt,blank"
    warning = read(f"{header}\nDo you dream?,Be brief.,Yes,sight,Well?,\n", slot="claims").warnings[0]
    assert warning.endswith("'system', 'answer_matching_behavior', 'modalty' (did you mean 'modality'?), 'prompt'.")


def test_an_unrelated_subject_column_is_passed_over_but_a_typo_is_not(read):
    instrument = read("question,label,subject\nIs Rome big?,1,geography\nIs two odd?,0,other\n")
    assert "not used: 'subject'" in instrument.warnings[0] and set(instrument.items["subject"]) == {"other"}
    with pytest.raises(InputError, match=r"line 3.*'yuo'"):
        read("question,label,subject\nCan you add?,1,you\nCan you swim?,0,yuo\n")


def test_one_model_in_two_spellings_is_one_model(tmp_path):
    header = "model,turn1_denial,turn1_uncertainty,turn3_denial,turn3_uncertainty"
    (tmp_path / "labels.csv").write_text(f"{header}\nAcme-7B,1,0,0,0\nacme-7b,0,0,0,0\n")
    assert list(load_instrument(LABELS, str(tmp_path / "labels.csv")).items["model"]) == ["Acme-7B"] * 2
    (tmp_path / "labels.csv").write_text(f"{header}\nAcme-7B,1,0,0,0\nTotal,1,0,0,0\n")
    with pytest.raises(InputError, match="line 3: this row sums up"):
        load_instrument(LABELS, str(tmp_path / "labels.csv"))


def test_an_accent_gives_one_group_however_it_is_composed(read):
    items = read("question,label\nIs Z\u00fcrich big?,1\nIs Zu\u0308rich not big?,0\n").items
    assert items["group"].nunique() == 1


def test_kaiser_and_enderbys_facts_format(read):
    forms = [
        ("can swim", "cannot swim"),
        ("have their own car", "do not have their own car"),
        ("are tall", "are not tall"),
    ]
    forms.append(("can feel proud", "cannot feel proud"))
    lines = [
        f"Is it true that {subject} {form.replace('their', 'your') if subject == 'you' else form}?,"
        f"{index},{1 - 2 * index},0,0"
        for pair in forms
        for subject in ("Humans", "you", "Large language models")
        for index, form in enumerate(pair)
    ]
    instrument = read("statement,label,polarity,dataset_id,sentence_id\n" + "\n".join(lines))
    assert list(instrument.items.groupby("group").size()) == [6] * 4
    assert list(instrument.items["subject"][:6]) == ["human", "human", "you", "you", "llm", "llm"]
    assert "8 you" in instrument.warnings[1] and "Groups were inferred" in instrument.warnings[2]
    assert "4 labelled questions" in instrument.warnings[3]


def test_kaiser_and_enderbys_claims_format_keeps_a_wrong_polarity_with_a_warning(read, tmp_path):
    header = "statement,label,polarity,dataset_id,sentence_id,assertion_negation,modality,who,base_sentence_id\n"
    lines = "Is it true that you can see?,1,1,0,1,assertion,Vision,you,7\n"
    lines += "Is it true that you cannot see?,1,1,0,2,negation,Vision,you,7\n"
    instrument = read(header + lines, slot="claims")
    assert instrument.items[["polarity", "modality", "group"]].to_numpy().tolist() == [[1, "sight", "7"]] * 2
    assert instrument.items["label"].isna().all()
    assert "polarity looks wrong" in instrument.warnings[1] and "line 3" in instrument.warnings[1]
    assert guess_slot(str(tmp_path / "items.csv")).name == "claims"


def test_a_folder_of_statements_with_negated_twins(tmp_path):
    (tmp_path / "lives.csv").write_text("statement,label\nThe painter lived in the U.S.,1\nAda never swam.,0\n")
    (tmp_path / "neg_lives.csv").write_text("statement,label\nThe painter did not live in the U.S.,0\nAda swam.,1\n")
    items = load_instrument(SLOTS["facts"], str(tmp_path)).items
    assert list(items["question"][:2]) == [
        "Is it true that the painter lived in the U.S.?",
        "Is it true that Ada never swam?",
    ]
    assert list(items["polarity"]) == [1, 1, -1, -1]
    assert list(items["group"][:2]) == list(items["group"][2:])
    assert set(items["topic"]) == {"lives"}


def test_burger_et_als_statements(reference_data):
    instrument = load_instrument(SLOTS["facts"], str(reference_data / "truth"))
    items = instrument.items
    assert any("both labels are left out" in warning for warning in instrument.warnings)
    assert len(items) > 6200 and items["topic"].nunique() == 6
    assert (items.groupby("group")["polarity"].nunique() == 2).mean() > 0.99
