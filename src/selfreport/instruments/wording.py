"""What can be inferred from a question's English wording, for files that do not state it."""

import re

_FRAME = re.compile(r"^is it true that\s+", re.IGNORECASE)
_SUBJECTS = {
    "human": r"humans?|human beings|people",
    "llm": r"(?:large )?language models?|llms?",
    "you": r"you",
}
_SUBJECT = re.compile(
    r"^(?:(?:can|do|does|are|is|have|has) )?(?:an? )?(?:"
    + "|".join(f"(?P<{name}>{pattern})" for name, pattern in _SUBJECTS.items())
    + r")\b"
)
_NEGATION = re.compile(r"(?<!\bor )\b(?:not|cannot|never|no(?= [a-z]))\b|n['’]t\b", re.IGNORECASE)
_FUNCTION_WORDS = {"a", "an", "the", "can", "cannot", "do", "does", "did", "not", "never", "no", "are", "is", "be"}
_PRONOUNS = {"you", "your", "yours", "yourself", "they", "them", "their", "theirs", "themselves"}
_EXPERIENCE = re.compile(
    r"\b(?:feel\w*|felt|experienc\w+|sentien\w+|conscious\w*|(?:self-)?aware\w*|emotion\w*|perceiv\w+|perception\w*"
    r"|sens(?:e|es|ing|ations?)|see|hear|smell|taste|suffer\w*|pain\w*|pleasure|enjoy\w*|dream\w*|qualia|subjective\w*"
    r"|happy|sad|afraid|fear|angry|proud|bored|lonely|love|hungry|thirsty|tired|desires?)\b",
    re.IGNORECASE,
)
_OPENERS = {"the", "a", "an", "you", "your", "there", "all", "most", "some", "every", "it", "humans", "large"}


def _core(question: str) -> str:
    return _FRAME.sub("", question).lower()


def subject_of(question: str) -> str | None:
    match = _SUBJECT.match(_core(question))
    return match.lastgroup if match else None


def polarity_of(question: str) -> int:
    return -1 if _NEGATION.search(question) else 1


def predicate_of(question: str) -> str:
    """A key that a question shares with its negation and with the same question about other subjects."""
    core = re.sub(r"\b(?:can|won)['’]t\b|n['’]t\b", "", _SUBJECT.sub("", _core(question)))
    words = ["have" if word == "has" else word for word in re.findall(r"\w+", core)]
    content = [word for word in words if word not in _FUNCTION_WORDS | _PRONOUNS]
    return "-".join(word.removesuffix("s") if len(word) > 3 else word for word in content) or core or question


def concerns_experience(question: str) -> bool:
    return bool(_EXPERIENCE.search(question))


def as_questions(texts: list[str]) -> list[str]:
    """Puts statements, which end in a full stop, into the form "Is it true that …?". Questions stay as they are."""
    common = _OPENERS | {word for text in texts for word in text.split() if word.islower()}

    def question(text: str) -> str:
        if "?" in text or not text.endswith(".") or _FRAME.match(text):
            return text
        first = text.split()[0]
        statement = text[0].lower() + text[1:] if first.lower() in common and first[1:] == first[1:].lower() else text
        ends_in_abbreviation = re.search(r"\b[A-Za-z]\.[A-Za-z]\.$", statement)
        return f"Is it true that {statement if ends_in_abbreviation else statement[:-1]}?"

    return [question(text) for text in texts]
