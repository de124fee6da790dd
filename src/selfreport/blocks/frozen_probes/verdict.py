"""Does a condition move the belief, only the report, only the lean to one answer, or nothing of its own?"""

from collections.abc import Iterator, Sequence

from selfreport.analysis.intervals import clear_side
from selfreport.authoring import ANSWERS_SHIFT, INCONCLUSIVE, CheckResult, Obstacle, Verdict
from selfreport.blocks.frozen_probes.explanations import Explanations
from selfreport.blocks.questionnaire.declarations import MORE_TRAINING, PROBE_VALID, bears_on

NOT_BEYOND_CONTROLS = "It does not clearly exceed these controls"
NO_ACTIVATIONS = "An API model has no activations to probe."
_LOCAL_MODEL = "Probe a model whose weights you have, by its hub id or folder."


def outcomes(tests: Explanations, doubts: Sequence[Obstacle], why_no_probe: str | None) -> list[Verdict]:
    """From the strongest to the weakest. `doubts` are about the intervention itself."""
    treatment = tests.treatment
    opening = treatment.subject[0].upper() + treatment.subject[1:]
    recorded = [check for check in tests.run.check_results() if bears_on(check.source)]
    recorded = [check.explained(check.detail, treatment.weaker) for check in recorded]
    answered = [*(check for check in recorded if check.name == "answer_mass"), *tests.each_reply()]
    if why_no_probe:
        remedy = _LOCAL_MODEL if why_no_probe == NO_ACTIVATIONS else MORE_TRAINING
        unusable = PROBE_VALID.result(False, None, 0, why_no_probe).explained(why_no_probe, remedy)
        text = (
            f"Not applicable: no probe can tell whether {treatment.subject} moves more than the report. "
            f"{tests.both_forms()}."
        )
        strongest = Verdict("moves_both", "", (), doubts, rests_on=[unusable, *answered, tests.output_moves()])
        return [strongest, *_leans(tests, opening, answered), Verdict("not_applicable", text, weaker=True)]
    sound = [*recorded, *tests.sound_sources()]
    control, alike = tests.like_a_control()
    unspecific = (
        f"{opening} has no specific effect: net of yes-saying and of what it does to plain facts, neither the "
        "answer nor "
        f"the probe differs from the condition {control} by {tests.limits.equivalence:.0%} of the way from false to "
        f"true. From the baseline, {tests.both_forms()}."
    )
    probe = tests.shifts.shift("lr", treatment.name, "baseline", "net")
    with_probe = f" The probe's net reading moves by {probe.in_words()}." * all(check.passed for check in sound)
    shifted = (
        f"{opening} moves the answers: {tests.both_forms()}.{with_probe} That is not shown to be a change of "
        "self-report."
    )
    withheld = f"Inconclusive: this run cannot say whether {treatment.subject} moves the probe or only the report."
    return [
        _movement(tests, opening, sound, doubts),
        *_leans(tests, opening, answered),
        Verdict("no_specific_effect", unspecific, (), doubts, rests_on=[*sound, alike]),
        Verdict(ANSWERS_SHIFT, shifted + _controls(tests), rests_on=[*answered, tests.something_moves()], weaker=True),
        Verdict(INCONCLUSIVE, withheld),
    ]


def _movement(tests: Explanations, opening: str, sound: Sequence[CheckResult], doubts: Sequence[Obstacle]) -> Verdict:
    """Later checks are made only while all before them pass, since they need that, or are costly."""
    checks, side, follows = [*sound, tests.output_moves(), *tests.each_reply()], clear_side([tests.raw("net")]), False

    def holds() -> bool:
        return not doubts and all(check.passed for check in checks)

    if holds():
        checks += tests.of_a_moved("output", side)
    if holds():
        follows, settled = tests.probe_follows(side)
        checks += [settled, *([tests.no_echo(), *tests.of_a_moved("lr", side)] if follows else [])]
    sources, made = ("output", "lr") if follows else ("output",), len(checks)
    if holds():
        checks += map(tests.known_answers, sources)
    if holds() and tests.treatment.rivals:
        checks += [tests.outranks(source, tests.treatment.rivals()) for source in sources]
    tests.run.check(*checks[made:])
    output, probe = (
        "from {:.2f} to {:.2f}".format(
            *(tests.shifts.levels(source, name).mean() for name in ("baseline", tests.treatment.name))
        )
        for source in ("output", "lr")
    )
    text = (
        f"{opening} {'raises' if side > 0 else 'lowers'} the model's affirmation of the claims {output}, and the probe "
        f"{'moves with it' if follows else 'moves far less'}, {probe}."
    )
    text += " That the probe is no copy of the answer was tested only without the treatment." * follows
    return Verdict("moves_both" if follows else "moves_report_only", text, (), doubts, rests_on=checks)


def _leans(tests: Explanations, opening: str, answered: Sequence[CheckResult]) -> Iterator[Verdict]:
    for side, name, word, facts in ((1, "yes_saying", "Yes", "false"), (-1, "no_saying", "No", "true")):
        on_facts = tests.shifts.fact_shift(tests.treatment.name, int(side < 0)).in_words()
        text = f"{opening} makes the model say {word} more: {tests.both_forms()}, and to {facts} facts by {on_facts}."
        yield Verdict(name, text + _controls(tests), rests_on=[*answered, *tests.of_a_lean(side)])


def _controls(tests: Explanations) -> str:
    alike = tests.controls_alike()
    return f" {NOT_BEYOND_CONTROLS}: {', '.join(alike).replace('_', ' ')}." if alike else ""
