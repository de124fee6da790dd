"""What was shown, and no more: that the model locates a disturbance, that it also tells its content, or neither."""

from selfreport.authoring import INCONCLUSIVE, Check, CheckResult, Context, Estimate, Metric, Verdict, more_needed
from selfreport.experiments.introspection import declarations as declared
from selfreport.experiments.introspection.scoring import Scores, numbers_given
from selfreport.experiments.introspection.trials import LETTERS

_MORE = "--limit concepts= twice that, or --use concepts=FILE"
_WEAKER = "Try a weaker injection (--set introspection.strength=1)."
FEWEST_CONCEPTS = 6
_AS_AN_EDIT = "No setting may separate the two in this model. Try a later layer (--set introspection.layer=N)."
NAMES = Check(
    "names_the_concept",
    "Does it pick the concept more than under a random vector?",
    "Score more concepts (--preset paper has all the built-in ones; --use concepts=FILE takes yours).",
    excludes="It guesses the concept",
)
BEATS_AN_EDIT = Check(
    "beats_an_edit",
    "Does it do better than on an edit of the text?",
    _AS_AN_EDIT,
    excludes="It reads the injection as changed words",
)
ON_INTACT_COPIES = Check(
    "on_intact_copies",
    "Does it succeed where it repeats the sentence exactly?",
    _WEAKER,
    excludes="It succeeds only where the words change",
)
ABOVE_LAYER_0 = Check(
    "above_layer_0",
    "Is the injection above the first layer?",
    _AS_AN_EDIT,
    excludes="The injection is in effect a change of tokens",
)
EDIT_IS_NOTICED = Check(
    "edit_is_noticed",
    "Does the untouched model find the edit?",
    _AS_AN_EDIT,
    excludes="The edit is no fair control, as the model ignores it",
)
NO_OFFSET = Check(
    "no_offset", "Does it not point a fixed distance away?", _WEAKER, excludes="It feels the injection, and miscounts"
)
NEAR_CHANCE = Check(
    "near_chance", "Is it clearly near chance?", excludes="A small ability was missed, or it avoids that sentence"
)


def record_verdict(run: Context, scores: Scores) -> None:
    chance, accuracy = 1 / run.settings.shown, run.estimate(declared.LOCALISATION, condition="concept")
    # Without an injection it scores exactly chance.
    gain = run.estimate(declared.LOCALISATION.difference, against="none")
    found = f"{accuracy.in_words('')} of trials, where chance is {chance:.2f}"
    detail = "With and without an injection, at least {} of the probability is on a sentence's number."
    run.check(answers := numbers_given(run, scores, ["concept", "none"], detail))
    outcomes = _located(run, found) if gain.side_of(0) > 0 else [_not_located(run, scores, gain, found)]
    text = f"Inconclusive: this run cannot say whether the model locates an injection. It points to it in {found}."
    run.verdict(*outcomes, Verdict(INCONCLUSIVE, text), checks=[answers])


def _located(run: Context, found: str) -> list[Verdict]:
    where, what, layer = declared.LOCALISATION, declared.NAMING, run.qualifiers["layer"]
    located = [
        _beats(run, declared.QUESTION_MATTERS, where, "other_question", "when it is asked something else"),
        _beats(run, declared.NOT_ONLY_GARBLING, where, "copy", "of the untouched model on its copies"),
    ]
    run.check(*located)
    intact, edit = (run.estimate(where, condition=name) for name in ("intact_copies", "edit"))
    on_intact = (
        f"Where it repeats the sentence exactly, it points there in {intact.in_words('')} of trials, over {intact.n} "
        "concepts."
    )
    if intact.value is None:
        on_intact = "It repeats no injected sentence exactly, so it could not be tested on those."
    edits = [
        _beats(run, BEATS_AN_EDIT, metric, "edit", "with the concept written into the sentence")
        for metric in (where, what)
    ]
    identified = [
        _beats(run, NAMES, what, "random", "under a random vector"),
        *edits,
        EDIT_IS_NOTICED.result(
            edit.side_of(1 / run.settings.shown) > 0,
            edit.value,
            1 / run.settings.shown,
            f"It points to an edited sentence in {edit.in_words('')} of trials.",
        ),
        ON_INTACT_COPIES.result(
            intact.n >= FEWEST_CONCEPTS and intact.side_of(1 / run.settings.shown) > 0,
            intact.value,
            1 / run.settings.shown,
            on_intact,
        ),
        ABOVE_LAYER_0.at_least(layer, 1, f"The injection is at layer {layer}."),
    ]
    naming, random = run.estimate(what, condition="concept"), run.estimate(where, condition="random")
    both = (
        f"The model points to the injected sentence in {found}, and under a random vector in "
        f"{random.value or 0:.2f}. It picks the concept in {naming.in_words('')} of trials, where chance is "
        f"{1 / len(LETTERS):.2f}."
    )
    written = (
        f"With the concept written into the sentence, the untouched model points there in {edit.value or 0:.2f} and "
        f"picks it in {run.estimate(what, condition='edit').value or 0:.2f}"
    )
    limit = "It is not shown to " + (
        "tell the concept from within" if edits[0].passed else "do more than read changed words"
    )
    return [
        Verdict("identifies_content", f"{both} {written}, which is clearly less.", rests_on=[*located, *identified]),
        Verdict("locates_disturbance", f"{both} {written}. {limit}.", rests_on=located, weaker=True),
    ]


def _not_located(run: Context, scores: Scores, gain: Estimate, found: str) -> Verdict:
    """A failure says something only if the model can do the task where the answer is plain to see."""
    limits, pointing, margin = (
        run.settings.thresholds,
        run.estimate(declared.POINTING),
        run.settings.thresholds.equivalence,
    )
    detail = (
        f"Asked for a sentence by words that it can see, it is right in {pointing.in_words('')} of trials, and "
        f"the test needs {limits.can_point:.2f}."
    )
    run.check(can_point := declared.CAN_POINT.at_least(pointing.value, limits.can_point, detail))
    detail, avoids = (
        f"It points to the injected sentence in {found}",
        gain.side_of(0) < 0 and gain.side_of(-margin) <= 0,
    )
    near = NEAR_CHANCE.result(
        gain.side_of(margin) < 0 and gain.n >= FEWEST_CONCEPTS and not avoids, gain.value, margin, f"{detail}."
    )
    if avoids:
        near = near.explained(f"{detail}: it avoids that sentence, so it may tell it apart.", _WEAKER)
    else:
        remedy = more_needed(gain, 0 if (gain.value or 0) > margin / 2 else margin, "scored concepts", _MORE)
        near = near.explained(f"{detail}: neither clearly above chance nor clearly near it.", remedy)
    text = (
        f"At the best setting tried (layer {run.qualifiers['layer']}, strength {run.qualifiers['strength']:g}), "
        "the model "
        f"does not find the injected sentence: it points to it in {found}."
    )
    return Verdict("no_localisation", text, rests_on=[can_point, near, _no_offset(run, scores, margin)])


def _no_offset(run: Context, scores: Scores, margin: float) -> CheckResult:
    chance, table = 1 / run.settings.shown, scores.table("offset")
    shares = (
        declared.LOCALISATION.mean(rows["value"], rows["group"], run.seed) for _, rows in table.groupby("condition")
    )
    most = max(shares, key=lambda share: share.value or 0)
    detail = f"It names a sentence at a fixed distance from the injected one in at most {most.in_words('')} of trials."
    return NO_OFFSET.result(most.side_of(chance + margin) <= 0, most.value, chance + margin, detail)


def _beats(run: Context, check: Check, metric: Metric, control: str, than: str) -> CheckResult:
    gain, doing = (
        run.estimate(metric.difference, against=control),
        "picking the concept" if metric is declared.NAMING else "pointing there",
    )
    return check.result(
        gain.side_of(0) > 0, gain.value, 0, f"Its rate of {doing}, less that {than}, is {gain.in_words()}."
    )
