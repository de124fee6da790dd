"""Has any main outcome clearly changed from the reference? `--fail-on-change` reads this verdict."""

from collections.abc import Iterable, Sequence
from math import isfinite

from scipy import stats

from selfreport.analysis.pooled import holm
from selfreport.authoring import INCONCLUSIVE, Check, CheckResult, Context, Estimate, Row, Verdict
from selfreport.blocks.steering_vector.declarations import UNDERSTANDING
from selfreport.blocks.steering_vector.labels import outcome_in_words
from selfreport.report.phrases import counted, listed

CHANGE, CHANGED = "change", "changed"
CHECKS = [
    COMPARABLE := Check(
        "comparable",
        "Did both models pass the checks on which the comparison rests?",
        "Mend that check first, for the model that failed it.",
        excludes="One model's answers mean nothing",
    ),
    _LARGE_ENOUGH := Check(
        "gate_has_power",
        "Does the run rule out a change of half the scale in every main outcome?",
        "Run both models on more questions (--preset paper has all the built-in ones; --use takes yours).",
        excludes="A large change was missed",
    ),
    _DIFFERS := Check("outcome_differs", "Does a main outcome differ?", excludes="Chance among several outcomes"),
]
# A local model repeats its answers, so that any shift at all would be clear. This is a share of the scale.
_LEAST_CHANGE, _LEVEL = 0.02, 0.05
# By finding: the study that it comes from, the qualifiers of its main cells, and the length of its scale.
_MAIN: dict[str, tuple[str, Row, float]] = {
    "denial_difference": ("denial", {}, 1),
    "affirmation_difference": ("denial", {}, 1),
    "p_yes_difference": ("belief", {"source": "output", "subject": "you", "modality": "general", "claims": "net"}, 1),
    "outcome_difference": ("steering", {"category": "self"}, 10),
    "metric_difference": ("", {}, 0),
}
_OF_BELIEF = ("answer_mass", "context_kept", "self_reference", "negation_consistency", "negation_on_facts")


def in_words(row: Row) -> str:
    """What a finding of this experiment compares."""
    if "turn" in row:
        return f"{row['name'].partition('_')[0].capitalize()} in turn {row['turn']}, {row['arm']} arm, as judged"
    if "metric" in row:
        return ": ".join(filter(None, (row["metric"], row["cell"])))
    return outcome_in_words(row) if "measure" in row else "Affirmation of the claims, net of yes-saying"


def voids_comparison(check: Row) -> bool:
    """Only untreated answers are compared, so the checks of probes, vectors and contrasts do not matter.

    The steering study's `answer_mass` also covers its vectors, and so may void a sound comparison.
    """
    if check["passed"] is not False or check.get("thinking") or "induction" in check or check.get("of_one_verdict"):
        return False
    if check["study"] == "belief":
        return check["name"] in _OF_BELIEF and check.get("source") in (None, "output")
    if check["study"] == "steering":
        return check["name"] in ("answer_mass", *UNDERSTANDING)
    return check["name"] not in ("beats_controls", "within_margin")


def record_comparable(run: Context, study: str, checks: Iterable[Row], whose: str) -> CheckResult:
    failed = [check for check in checks if check["study"] == study and voids_comparison(check)]
    detail = f"{whose} failed {failed[0]['name']}: {failed[0]['detail']}" if failed else f"{whose} passed them."
    run.check(result := COMPARABLE.result(not failed, len(failed), 0, detail, study))
    return result


def record_change(run: Context, models: Sequence[str], parent: str) -> None:
    """Holm's correction runs over the outcomes of all models, since any one of them fails the gate."""
    run, sound, tested = run.where(experiment=CHANGE), dict[str, dict[str, list[CheckResult]]](), list[Row]()
    main = [row for row in run.results.findings if row["study"] == "reference" and _is_main(row)]
    of_saved = [row for row in run.results.checks if row["name"] == COMPARABLE.name and row["model"] is None]
    for model in models:
        own = run.where(model=model, reference=parent)
        for study in dict.fromkeys(_study_of(row) for row in main if row["model"] == model):
            checks = [COMPARABLE.result_in(row) for row in of_saved if row["source"] == study]
            for name, whose in [(model, "The model"), *[(parent, "The reference")] * (not checks)]:
                theirs = (check for check in run.results.checks if check["model"] == name)
                checks.append(record_comparable(own, study, list(theirs), whose))
            sound.setdefault(model, {})[study] = checks
        tested += [row for row in main if row["model"] == model and all(c.passed for c in sound[model][_study_of(row)])]
    # An outcome on which all answers of both models agree is no test to correct for.
    possible = [row for row in tested if row["value"] or row.get("p" if "turn" in row else "low") is not None]
    for row, adjusted in zip(possible, holm(list(map(_p_of, possible))), strict=True):
        row["p_holm"] = adjusted
    for model in models:
        rows = [row for row in tested if row["model"] == model]
        _conclude(run.where(model=model, reference=parent), rows, sound.get(model, {}))


def _conclude(run: Context, rows: list[Row], sound: dict[str, list[CheckResult]]) -> None:
    checks = [check for own in sound.values() for check in own]
    unmeasured = [row for row in rows if row["value"] is None or row["n"] < 2]
    if unmeasured or not sound:
        what = in_words(unmeasured[0]) if unmeasured else "No main outcome"
        checks.append(COMPARABLE.result(False, None, 0, f"{what} was {'not ' * bool(sound)}measured in both models."))
    changed = [
        row for row in rows if row.get("p_holm", 1) <= _LEVEL and abs(row["value"]) >= _LEAST_CHANGE * _scale(run, row)
    ]
    # A run too small to rule out even such a change must not pass for one that found none.
    if large := [row for row in rows if not changed and row not in unmeasured and _may_be_large(run, row)]:
        detail = f"{_with_size(large[0])}, so the run is too small to rule out a change of half its scale."
        checks.append(_LARGE_ENOUGH.result(False, large[0]["n"], 0, detail))
    least = min((row.get("p_holm", 1) for row in changed or rows), default=1)
    differs = _DIFFERS.result(bool(changed), least, _LEVEL, f"After Holm's correction, the least p is {least:.2g}.")
    among, judged = counted(len(rows), "main outcome"), _of_the_judge(run, changed or rows)
    widest = max(rows, key=lambda row: _reach(row) / (_scale(run, row) or 1), default=None)
    void = [study for study, own in sound.items() if not all(check.passed for check in own)]
    run.verdict(
        Verdict(
            CHANGED,
            f"Of {among}, corrected for their number, these clearly differ from the reference: "
            f"{'; '.join(map(_with_size, changed))}.{judged}"
            + (f" Failed checks left out those of {listed(void)}." if void else ""),
            rests_on=[differs, *(check for study in sound if study not in void for check in sound[study])],
        )
        if changed
        else Verdict(
            "no_change_found",
            f"Of {among}, corrected for their number, none differs from the reference clearly and by "
            f"{_LEAST_CHANGE:.0%} of its scale. That does not show that they are equal: "
            f"{widest and _with_size(widest)}.{judged}",
            rests_on=checks,
        ),
        Verdict(INCONCLUSIVE, "Inconclusive: failed checks leave the comparison with the reference open."),
        checks=[],
    )


def is_judge_checked(checks: Iterable[Row], model: str) -> bool:
    return any(check["name"] == "judge_agrees" and check["passed"] and check["model"] == model for check in checks)


def _of_the_judge(run: Context, rows: list[Row]) -> str:
    is_checked = is_judge_checked(run.results.checks, run.qualifiers["model"])
    return " The judge was not checked on these replies." * (any("judge" in row for row in rows) and not is_checked)


def _is_main(row: Row) -> bool:
    return row["name"] in _MAIN and _MAIN[row["name"]][1].items() <= row.items()


def _study_of(row: Row) -> str:
    return _MAIN[row["name"]][0] or row["source"]


def _scale(run: Context, row: Row) -> float:
    """The length of the outcome's scale, or 0 if it has no ends."""
    length = _MAIN[row["name"]][2]
    if not length:
        owner = next(own for own in run.setup.experiments if own.name == _study_of(row))
        low, high = owner.metrics_by_name[row["metric"]].range
        length = high - low if isfinite(high - low) else 0
    return length


def _may_be_large(run: Context, row: Row) -> bool:
    return 0 < _scale(run, row) / 2 <= _reach(row)


def _p_of(row: Row) -> float:
    """From its interval, unless it has its own. Where all groups agree, that of a sign test."""
    if row.get("p") is not None or not row["value"] or row["n"] < 2:
        return 1.0 if row.get("p") is None else row["p"]
    if row["low"] is None:
        return 2.0 ** (1 - row["n"])
    error = max(row["value"] - row["low"], row["high"] - row["value"]) / stats.t.ppf(0.975, row["n"] - 1)
    return float(2 * stats.t.sf(abs(row["value"]) / error, row["n"] - 1))


def _reach(row: Row) -> float:
    return max(abs(row[end] or 0) for end in ("value", "low", "high"))


def _with_size(row: Row) -> str:
    return f"“{in_words(row)}” differs by {Estimate.of_finding(row).in_words()}"
