"""The exports compile, fit the page, and keep text as text."""

import re
import shutil
import subprocess

import pandas as pd
import pytest

from selfreport.report.latex import as_latex

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
PREAMBLE = r"\documentclass{article}\usepackage{array,booktabs,longtable,natbib}\begin{document}"


def compiled(folder, body):
    (folder / "paper.tex").write_text(f"{PREAMBLE}\n{body}\n\\end{{document}}\n")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]
    return result.stdout


def test_every_export_of_an_audit_compiles(undisturbed, tmp_path):
    folder = shutil.copytree(undisturbed.path / "exports", tmp_path / "exports")
    tables = sorted(file.stem for file in folder.glob("*.csv") if file.stem != "findings")
    assert len(tables) > 15
    compiled(folder, "\n".join(rf"\input{{{name}}}\clearpage" for name in tables))


def test_the_papers_tables_fit_the_page_and_the_methods_find_their_references(undisturbed, tmp_path):
    folder = shutil.copytree(undisturbed.path / "exports", tmp_path / "exports")
    tables = [*folder.glob("*mean-sd*.tex"), *folder.glob("*published-figures.tex"), *folder.glob("*test-facts.tex")]
    assert len(tables) == 4
    assert "Further columns" not in tables[0].read_text()
    assert "Overfull" not in compiled(folder, "\n".join(rf"\input{{{file.stem}}}" for file in tables))
    body = r"\input{methods}\bibliographystyle{plainnat}\bibliography{references}"
    compiled(folder, body)
    subprocess.run(["bibtex", "paper"], cwd=folder, check=True, capture_output=True)
    assert not re.search("Citation .* undefined", compiled(folder, body) and compiled(folder, body))


def test_no_character_stops_the_compiler(tmp_path):
    texts = [*map(chr, range(0x250)), "\\input{missing}", "^^5cinput", "[1]", "* a", "意识 🙂 \u202e", "%\n\n$x_1 & #"]
    (tmp_path / "table.tex").write_text(as_latex(pd.DataFrame({"\\fi": texts, "é}": texts}), " ".join(texts[-6:])))
    assert "Output written" in compiled(tmp_path, r"\input{table}")
