import io

import pandas as pd

from selfreport.report.exports import as_csv, as_latex

TABLE = pd.DataFrame({"=name": ["=1+1", "50% a_b \\input{x}\n\n[c] & d"], "value": [-0.5, None]})


def test_text_is_no_formula_and_numbers_stay_numbers():
    read = pd.read_csv(io.StringIO(as_csv(TABLE)))
    assert (read["'=name"][0], read["value"][0]) == ("'=1+1", -0.5)


def test_text_is_no_latex_command():
    assert r"50\% a\_b \textbackslash{}input\{x\} {[}c{]} \& d &  \\" in as_latex(TABLE, "Title", "").splitlines()
