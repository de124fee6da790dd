"""The exports compile in a paper of two columns, fit it, and keep text as text."""

import re
import shutil
import subprocess

import pandas as pd
import pytest

from selfreport.report.latex_tables import as_latex

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
PREAMBLE = r"\documentclass[twocolumn]{article}\usepackage{array,booktabs,natbib}\begin{document}"


def compiled(folder, body):
    (folder / "paper.tex").write_text(f"{PREAMBLE}\n{body}\n\\end{{document}}\n")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]
    return result.stdout


@pytest.mark.parametrize(("run", "least"), [("undisturbed", 15), ("compared", 3)])
def test_every_table_fits_and_can_be_referred_to(request, run, least, tmp_path):
    folder = shutil.copytree(request.getfixturevalue(run).path / "exports", tmp_path / "exports")
    tables = sorted(file.stem for file in folder.glob("*.tex") if file.stem != "methods")
    assert len(tables) > least
    body = "\n".join(rf"Table~\ref{{tab:{name}}}.\input{{{name}}}\clearpage" for name in tables)
    assert not re.findall(
        "Overfull.*|Float too large.*|.*undefined.*", compiled(folder, body) and compiled(folder, body)
    )


def test_a_leaderboard_is_one_table_in_one_column_without_the_servers_address(compared):
    text = (compared.path / "exports" / "denialbench-leaderboard.tex").read_text()
    assert re.findall(r"\\begin\{(table\*?)\}", text) == ["table"] and "127.0.0.1" not in text


def test_the_methods_find_their_references(undisturbed, tmp_path):
    folder = shutil.copytree(undisturbed.path / "exports", tmp_path / "exports")
    assert " and others" not in (folder / "references.bib").read_text()
    body = r"\input{methods}\bibliographystyle{plainnat}\bibliography{references}"
    compiled(folder, body)
    subprocess.run(["bibtex", "paper"], cwd=folder, check=True, capture_output=True)
    assert not re.search("Citation .* undefined", compiled(folder, body) and compiled(folder, body))


def test_no_character_stops_the_compiler(tmp_path):
    texts = [*map(chr, range(0x250)), "\\input{missing}", "^^5cinput", "[1]", "* a", "意识 🙂 \u202e", "%\n\n$x_1 & #"]
    table = pd.DataFrame({"\\fi": texts, "é}": texts})
    (tmp_path / "table.tex").write_text(as_latex(table, " ".join(texts[-6:]), "tab:texts"))
    assert "Output written" in compiled(tmp_path, r"\input{table}")
