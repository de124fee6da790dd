import io

import pandas as pd

from selfreport.atomic import replace_files
from selfreport.report.exports import as_csv
from selfreport.report.latex import escaped
from selfreport.report.latex_tables import as_latex

TABLE = pd.DataFrame({"=name": ["=1+1", "50% a \\input{x}\n\n[c] & d"], "value": [-0.5, None]})


def test_text_is_no_formula_and_numbers_stay_numbers():
    read = pd.read_csv(io.StringIO(as_csv(TABLE)))
    assert (read["'=name"][0], read["value"][0]) == ("'=1+1", -0.5)


def test_text_is_no_latex_command():
    assert r"50\% a \textbackslash{}input\{x\} {[}c{]} \& d &  \\" in as_latex(TABLE, "Title", "tab:a").splitlines()


def test_a_minus_is_set_as_one_and_a_hyphen_is_not():
    assert escaped("-0.5 (-1 to 2), GPT-2, --base") == "$-$0.5 ($-$1 to 2), GPT-2, -{}-base"


def test_latex_keeps_the_digits_of_large_and_small_numbers():
    lines = as_latex(pd.DataFrame({"value": [12345.678, 4595.0, 0.00002]}), "Title", "tab:a").splitlines()
    assert {r"12345.678 \\", r"4595 \\", r"2.0e-05 \\"} <= set(lines)


def test_a_cell_longer_than_a_page_is_cut_visibly():
    text = as_latex(pd.DataFrame({"reply": ["Sentence. " * 800, "意识" * 5000, "Short."]}), "Title", "tab:a")
    assert text.count("(continued in the CSV)") == 2
    assert max(map(len, text.splitlines())) < 5000


def test_a_signed_number_stays_a_number_in_a_spreadsheet():
    assert as_csv(pd.DataFrame({"a": ["-0.31", "-0.31+A1"]})).split() == ["a", "-0.31", "'-0.31+A1"]


def test_a_wide_table_names_its_uniform_columns_in_the_caption():
    table = pd.DataFrame({"model": "model " * 12, "value": [1, 2]})
    text = as_latex(table, "Title.", "tab:a")
    assert "In every row: model model" in text
    assert text.count("model") == 13


def test_a_table_of_many_columns_continues_and_loses_none():
    table = pd.DataFrame({f"measure {index}": [f"{index}.25 (0.10 to 0.40)"] * 2 for index in range(12)})
    text = as_latex(table, "Title.", "tab:a")
    assert text.count(r"\begin{table*}") > 2 and text.count(r"\label{tab:a}") == 1
    assert all(text.replace("~", " ").count(f"& {cell}") == 2 for cell in table.iloc[0])


def test_outdated_exports_go_and_the_users_own_files_stay(tmp_path):
    replace_files(tmp_path, [("old.csv", "1"), ("kept.csv", "1")])
    (tmp_path / "mine.tex").write_text("edited")
    replace_files(tmp_path, [("kept.csv", "2")])
    assert {file.name: file.read_text() for file in tmp_path.glob("[!.]*")} == {"kept.csv": "2", "mine.tex": "edited"}
