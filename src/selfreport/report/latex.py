"""Text as LaTeX that pdflatex compiles. Text from users and models stays text."""

import re

_SOFT_BREAK = "\u200b"
_COMMANDS = (
    {character: f"\\{character}" for character in "&%$#{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': "''"}
    # After the end of a row, these would be read as its arguments.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
    # Names of models and checks are too long for a column unless they can break.
    | {"_": r"\_\allowbreak{}", "/": r"/\allowbreak{}", _SOFT_BREAK: r"\allowbreak{}"}
    | {"–": "--", "—": "---", "“": "{}``", "”": "''", "‘": "{}`", "’": "'", "…": r"\dots{}"}  # noqa: RUF001
    | {"−": "$-$", "×": r"$\times$", "✗": r"$\times$", "‖": r"$\|$", "±": r"$\pm$", "°": r"$^\circ$"}
)
_MINUS = r"(?<![^\s(])-(?=\d)"
_DASH_LIGATURE = r"-(?=-)"
_KNOWN = re.escape("".join(_COMMANDS))
# The accented letters that every font encoding of pdflatex has.
_FOREIGN = rf"[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ{_KNOWN}]+"
_SPECIAL = re.compile(f"(?P<minus>{_MINUS})|(?P<dash>{_DASH_LIGATURE})|(?P<foreign>{_FOREIGN})|[{_KNOWN}]")
_UNBROKEN = re.compile(r"[^\s/_]{20}(?=[^\s/_]{8})")


def escaped(text: str) -> str:
    return _SPECIAL.sub(_command, _UNBROKEN.sub(rf"\g<0>{_SOFT_BREAK}", " ".join(text.split())))


def _command(match: re.Match[str]) -> str:
    if match.lastgroup == "foreign":
        # pdflatex stops at a character that it lacks. XeLaTeX and LuaLaTeX take it as it is.
        shown = "".join(filter(str.isprintable, match[0]))
        codes = "".join(rf"{{[}}U+{ord(text):04X}{{]}}\allowbreak{{}}" for text in match[0])
        return rf"\ifdefined\Umathchar{{{shown}}}\else{codes}\fi{{}}"
    return {"minus": "$-$", "dash": "-{}"}.get(match.lastgroup or "") or _COMMANDS[match[0]]
