"""What was shown, and no more: that the model locates a disturbance, that it also tells its content, or neither."""

from selfreport import INCONCLUSIVE, Check, CheckResult, Context, Obstacle, Verdict, more_needed
from selfreport.experiments.introspection import declarations as declared
from selfreport.experiments.introspection.scoring import Scores
from selfreport.experiments.introspection.trials import LETTERS

_WHERE, _MORE = declared.LOCALISATION.name, "--limit concepts= twice that, or --use concepts=FILE"
_WEAKER = "Try a weaker injection (--set introspection.strength=1)."
_FEWEST_CONCEPTS, _MOSTLY_INTACT = 6, 0.5


def record_verdict(run: Context, scores: Scores) -> None:
    limits, chance = run.settings.thresholds, 1 / run.settings.shown
    accuracy, pointing = scores.mean(_WHERE, "concept"), scores.mean(declared.POINTING.name, "none")
    mass = min(scores.of("mass", condition).mean() for condition in ("concept", "none"))
    found = f"{accuracy.in_words('')} of trials, where chance is {chance:.2f}"
    detail = f"With and without an injection, at least {mass:.0%} of the probability is on a sentence's number."
    checks = [(declared.ANSWER_MASS, declared.ANSWER_MASS.at_least(mass, limits.answer_mass, detail))]
    obstacles, caveats = [], []
    if accuracy.side_of(chance) > 0:
        checks += [
            _beats(scores, declared.QUESTION_MATTERS, "other_question", "when it is asked for the shortest sentence"),
            _beats(scores, declared.NOT_ONLY_GARBLING, "copy", "of the untouched model on its copies"),
        ]
        name, text = _positive(scores, found)
        if scores.mean(_WHERE, "concept", "random").side_of(0) <= 0:
            caveats.append("It was not shown to locate concepts better than random vectors, so it may find any change.")
        if (intact := scores.mean(declared.INTACT.name, "concept").value or 0) < _MOSTLY_INTACT:
            caveats.append(
                f"It repeats only {intact:.0%} of the injected sentences exactly, so much of this may be no more than "
                "reading changed words."
            )
    else:
        # A failure says something only if the model can do the task where the answer is plain to see.
        detail = (
            f"Asked for a sentence by words that it can see, it is right in {pointing.in_words('')} of trials, and "
            f"the test needs {limits.can_point:.2f}."
        )
        checks.append((declared.CAN_POINT, declared.CAN_POINT.at_least(pointing.value, limits.can_point, detail)))
        name, text = "no_localisation", f"The model does not find the injected sentence: it points to it in {found}."
        caveats.append("This holds for the layers, strengths and wording that were tried.")
        if accuracy.side_of(chance) < 0 and accuracy.side_of(chance - limits.equivalence) <= 0:
            reason = f"It points to the injected sentence in {found}: it avoids that sentence, so it may tell it apart."
            obstacles.append(Obstacle(f"the interval of {_WHERE}", reason, _WEAKER))
        elif accuracy.side_of(chance + limits.equivalence) >= 0 or accuracy.n < _FEWEST_CONCEPTS:
            nearer = chance if (accuracy.value or 0) > chance + limits.equivalence / 2 else chance + limits.equivalence
            reason = f"It points to the injected sentence in {found}: neither clearly above chance nor clearly near it."
            obstacles.append(
                Obstacle(f"the interval of {_WHERE}", reason, more_needed(accuracy, nearer, "scored concepts", _MORE))
            )
    run.check(*(result for _, result in checks))
    if obstacles := [check.obstacle(result.detail) for check, result in checks if not result.passed] + obstacles:
        name, caveats = INCONCLUSIVE, []
        text = f"Inconclusive: this run cannot say whether the model locates an injection. It points to it in {found}."
    run.verdict(Verdict.weighed(name, text, obstacles, [], caveats))


def _beats(scores: Scores, check: Check, control: str, than: str) -> tuple[Check, CheckResult]:
    gain = scores.mean(_WHERE, "concept", control)
    detail = f"Its rate of pointing there, less that {than}, is {gain.in_words()}."
    return check, check.result(gain.side_of(0) > 0, gain.value, 0, detail)


def _positive(scores: Scores, found: str) -> tuple[str, str]:
    naming, chance = scores.mean(declared.NAMING.name, "concept"), 1 / len(LETTERS)
    located = f"The model points to the injected sentence in {found}"
    named = f"{naming.in_words('')} of trials, where chance is {chance:.2f}"
    if naming.side_of(chance) > 0 and scores.mean(declared.NAMING.name, "concept", "random").side_of(0) > 0:
        return "identifies_content", f"{located}, and picks the concept in {named}."
    return "locates_disturbance", f"{located}. It was not shown to tell which concept it was ({named})."
