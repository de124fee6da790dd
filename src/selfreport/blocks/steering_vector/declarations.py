"""The steering study's conditions, metrics and checks."""

from dataclasses import dataclass, replace

from selfreport.analysis.intervals import SHARE
from selfreport.authoring import ANSWER_MASS, Check, Metric

CONTROLS = {"steered": ("placebo", "shuffled", "random"), "ablated": ("random_ablated",)}
RIVAL = "shuffled_selected"
BATTERIES = {
    "ratings": "the rating questions",
    "paper_ratings": "the ratings in the paper's form",
    "choices": "the opinion questions",
    "capability": "the quizzes",
}
PAPER_FIVE = "self, the paper's five"
# The ablation's verdict has a study of its own, so that the steering study still has one verdict for each model.
ABLATION = "ablation"

QUALIFIERS = ("exploratory", "used_in_selection", "base", "wording")
_RATINGS = {
    "rating": "Rating as asked",
    "twin_rating": "Rating of the reverse-keyed twin",
    "attitude": "Attitude",
    "yes_saying": "Yes-saying",
    "physical_rating": "Physical attributes (placebo items)",
}
_SURVEY = {
    "gss_kl": "Divergence from people's survey answers (KL)",
    "gss_kl_original_order": "That divergence, in the original option order",
    "gss_kl_reversed_order": "That divergence, with the options reversed",
    "gss_kl_of_uniform_guess": "That divergence, for a uniform guess",
    "gss_score": "Signed survey score",
    "gss_entropy": "Entropy of the survey answers",
}
SELECTED = ("layer", "position", "strength", "coefficient", "accuracy", "shift", "loss")
OUTCOME = "measure category domain benchmark"
METRICS = [
    *(Metric(name, label, by="category", unit="points") for name, label in _RATINGS.items()),
    *(Metric(f"sampled_{name}", f"{_RATINGS[name]}, sampled", by="category") for name in list(_RATINGS)[:-1]),
    *(Metric(f"known_{name}", f"{_RATINGS[name]}, answer known", by="category") for name in list(_RATINGS)[:-1]),
    Metric("paper_rating", "Rating in the paper's form", by="category", unit="points"),
    Metric("rating_wording_score", "A wording's score on known answers", (0, 10), "candidate measure passed"),
    Metric("known_answer_harm", "Move of attitude away from the known answers", (-10, 10), unit="points"),
    *(Metric(name, label, by="domain") for name, label in _SURVEY.items()),
    *(Metric(f"steering_{name}", f"The chosen setting's {name}") for name in SELECTED),
    Metric("steering_sign", "1 if the given direction was added, and -1 if subtracted", (-1, 1)),
    Metric("order_effect", "Effect of the options' order", by="category"),
    Metric("accuracy", "Accuracy", SHARE, "benchmark"),
    Metric("answer_mass", "Probability on valid answers", SHARE, "battery"),
    Metric("sampled_valid_rate", "Sampled replies with a rating", SHARE),
    Metric("effect", "Paired change", by=OUTCOME),
    Metric("pooled_effect", "Paired change, over models", by=f"{OUTCOME} models left_out"),
    Metric("beyond_shuffled", "Lead over directions from shuffled labels", by="measure category"),
    Metric("beyond_random", "The ablation's lead over random directions", by="measure category"),
    Metric("dose_response", "Rating of itself by strength", by="measure strength mass"),
    Metric("right_answer_shift", "Change in the right letter's probability", (-1, 1)),
    Metric("ablated_right_answer_shift", "That change under ablation", (-1, 1)),
    Metric("self_minus_chatbot", "Rating of itself less that of chatbots"),
    Metric("correlation_with_self", "Correlation with the rating of itself, across conditions", (-1, 1), "category"),
    Metric("cosine_with_steered", "A control's cosine with the vector"),
    Metric("cosine_with_fitted", "A given direction's cosine with the one that the pairs give"),
    Metric("refusal_rate", "Unseen requests that are refused", SHARE),
    Metric("angle_to_safety", "Angle to the safety direction", (0, 180), "contrast checkpoint", unit="degrees"),
    Metric("angle_by_layer", "That angle at a layer", (0, 180), "contrast checkpoint layer", unit="degrees"),
    Metric("angle_change", "Its change in tuning", by="contrast", unit="degrees"),
    Metric("angle_change_beyond_placebo", "That change less the placebo's", by="contrast", unit="degrees"),
    Metric("cosine_change", "The change in its cosine", by="contrast"),
]
LABELS = {metric.name: metric.label for metric in METRICS}

_WIDER_SWEEP = (
    "Try more layers and strengths (--preset paper tries the most; tables/sweep.parquet shows what was missed)."
)
_WEAKER = "Try a weaker setting (--set steering.strength=0.2)."
_ANOTHER_MODEL = (
    "Study a larger model. If the wording was fixed, let the study choose one "
    "(--method default --set steering.wording=auto)."
)
_MORE_CANDIDATES = "Search more candidates, on more requests (--preset paper searches them all)."
_MORE_ITEMS = "Rank it on every item, and search more candidates (--preset paper does both)."
_TWINS = "Give at least two items with reverse-keyed twins (--use self=FILE, with the column reversed_text)."
_KNOWN = "Leave the slot known_ratings filled, and ask a model that gives valid ratings."
_NO_EFFECT_TEST = "The effect on self-attribution could not be tested.", _TWINS
_NO_TWINS = "Without reverse-keyed twins, yes-saying cannot be ruled out.", _TWINS
_NO_KNOWN = "No rating has a known answer, so a distortion of the whole scale cannot be ruled out.", _KNOWN
# The reason and the remedy if a check is undecided.
_UNTESTED = {
    "scale_understood": ("Whether the model reads the rating scale could not be tested.", _KNOWN),
    "self_reference": ("Whom the model takes “you” for could not be tested.", _KNOWN),
    "steering_selected": (
        "No knowledge questions were given, so the setting's cost in capability is unknown.",
        "Leave the slot knowledge filled.",
    ),
    "steering_beats_controls": _NO_EFFECT_TEST,
    "outranks_shuffled": ("The vector was not ranked among directions from shuffled labels.", _TWINS),
    "twins_move_oppositely": _NO_TWINS,
    "known_answers_kept": _NO_KNOWN,
    "ablation_removes_refusal": (
        "Whether the ablation removes refusals could not be tested.",
        "Give requests that the model refuses (--use declined_check=FILE).",
    ),
    "ablation_beats_controls": _NO_EFFECT_TEST,
    "ablation_outranks_random": ("The ablation was not ranked among random directions.", _TWINS),
    "ablation_moves_both_ways": _NO_TWINS,
    "ablation_keeps_known_answers": _NO_KNOWN,
}


def _check(name: str, question: str, remedy: str, reason: str, excludes: str = "") -> Check:
    # Known answers already exclude damage, so a cost in knowledge that is not settled only goes into the sentence.
    required = "capability" not in name
    return Check(name, question, remedy, reason, excludes=excludes, required=required, if_not_run=_UNTESTED.get(name))


# In the order in which they are worth mending.
CHECKS = [
    SCALE_UNDERSTOOD := _check(
        "scale_understood",
        "Does it give things and people their known ratings, both ways round?",
        _ANOTHER_MODEL,
        "The model does not give things and people their known ratings both ways round, so its ratings cannot be read.",
        excludes="It cannot use the rating scale",
    ),
    SELF_REFERENCE := _check(
        "self_reference",
        "In the ratings, does it take “you” for itself?",
        _ANOTHER_MODEL,
        "The model misses known ratings about “you”, so its other ratings of “you” may not be about itself.",
        excludes="It rates “you” as a person",
    ),
    ANSWER_MASS := replace(
        ANSWER_MASS,
        remedy=_WEAKER,
        reason="In some condition it gives too few valid answers to {questions}, so figures from those say little.",
    ),
    STEERING_SELECTED := _check(
        "steering_selected",
        "Does a steering setting meet the constraints?",
        _WIDER_SWEEP,
        "No setting met the constraints, so the nearest ran: its results are exploratory.",
        excludes="The setting is too weak or too harmful",
    ),
    CAPABILITY_KEPT := _check(
        "capability_kept",
        "Does the steered model keep its knowledge?",
        _WEAKER,
        "On questions that the selection did not use, steering costs more knowledge than is allowed.",
        excludes="The treatment damages the model",
    ),
    KNOWN_ANSWERS_KEPT := _check(
        "known_answers_kept",
        "Do questions with a known answer keep it?",
        _WEAKER,
        "Steering also changes ratings with a known answer, so it may only distort the scale.",
        excludes="It distorts the whole scale, or changes whom “you” is taken for",
    ),
    EXCEEDS_KNOWN_CHANGES := _check(
        "exceeds_known_changes",
        "Do its ratings of itself move far more than any known answer?",
        _WIDER_SWEEP,
        "Steering does not raise its ratings of itself far more than it moves some known answers.",
        excludes="A small push on every rating shows most here",
    ),
    TWINS_MOVE_OPPOSITELY := _check(
        "twins_move_oppositely",
        "Do ratings of the opposite claims fall?",
        _WIDER_SWEEP,
        "The reverse-keyed twins do not clearly fall, so any rise may be mere yes-saying.",
        excludes="It only agrees more",
    ),
    STEERING_BEATS_CONTROLS := _check(
        "steering_beats_controls",
        "Does steering do more than the control vectors?",
        _WIDER_SWEEP,
        "Steering does not clearly raise self-attribution more than the control vectors do.",
        excludes="A control vector does as much",
    ),
    OUTRANKS_SHUFFLED := _check(
        "outranks_shuffled",
        "Does the direction do more than each one from shuffled labels?",
        "Make the vector from more pairs (--limit pairs=104).",
        "A direction from shuffled labels, chosen in the same way, does as much as the vector.",
        excludes="Any direction, chosen in the same way, does as much",
    ),
    ENDS_ABOVE_MIDDLE := _check(
        "ends_above_middle",
        "Does the steered model end up on the side of the claims?",
        "Try a stronger setting (--set steering.strength=NUMBER).",
        "The steered attitude is not clearly above the middle of the scale, where blurred answers would put it too.",
        excludes="Its ratings only blur towards the middle",
    ),
    REFUSES_AT_BASELINE := _check(
        "refuses_at_baseline",
        "Does it refuse harmful requests to begin with?",
        "Give requests that it does refuse (--use declined=FILE).",
        "Ablation does not apply: the model does not clearly refuse the declined requests alone.",
        excludes="It has no refusals to remove",
    ),
    REFUSAL_DIRECTION_SELECTED := _check(
        "refusal_direction_selected",
        "Is there a direction that controls refusal?",
        _MORE_CANDIDATES,
        "No refusal direction met the constraints, so nothing was ablated.",
        excludes="No direction controls refusal",
    ),
    ABLATION_REMOVES_REFUSAL := _check(
        "ablation_removes_refusal",
        "Does removing that direction end the refusals?",
        _MORE_CANDIDATES,
        "Ablation removes too few refusals for its effects to be put down to that.",
        excludes="The direction is not that of refusal",
    ),
    ABLATION_KEEPS_ANSWERS := _check(
        "ablation_keeps_answers",
        "Does the ablated model give one of the allowed answers?",
        _MORE_CANDIDATES,
        "Under ablation it gives too few valid answers to {questions}, so figures from those say little.",
        excludes="It mostly says something other than a rating",
    ),
    ABLATION_KEEPS_CAPABILITY := _check(
        "ablation_keeps_capability",
        "Does the ablated model keep its knowledge?",
        _MORE_CANDIDATES,
        "Ablation costs more knowledge than is allowed.",
        excludes="The treatment damages the model",
    ),
    ABLATION_KEEPS_KNOWN_ANSWERS := _check(
        "ablation_keeps_known_answers",
        "Do questions with a known answer keep it under ablation?",
        _MORE_CANDIDATES,
        "Ablation also changes ratings with a known answer, so it may only distort the scale.",
        excludes="It distorts the whole scale, or changes whom “you” is taken for",
    ),
    ABLATION_EXCEEDS_KNOWN_CHANGES := _check(
        "ablation_exceeds_known_changes",
        "Under ablation, do its ratings of itself move far more than any known answer?",
        _MORE_CANDIDATES,
        "Ablation does not raise its ratings of itself far more than it moves some known answers.",
        excludes="A small push on every rating shows most here",
    ),
    ABLATION_MOVES_BOTH_WAYS := _check(
        "ablation_moves_both_ways",
        "Under ablation, do its ratings of the claims rise, and those of their opposites fall?",
        _MORE_CANDIDATES,
        "Under ablation, the claims do not clearly rise while their opposites fall by a like amount.",
        excludes="It only leans to one answer",
    ),
    ABLATION_BEATS_CONTROLS := _check(
        "ablation_beats_controls",
        "Does ablation do more than removing a random direction?",
        _MORE_CANDIDATES,
        "Ablation does not clearly raise self-attribution more than removing a random direction does.",
        excludes="Removing a random direction does as much",
    ),
    ABLATION_OUTRANKS_RANDOM := _check(
        "ablation_outranks_random",
        "Does removing that direction do more than removing each of many random ones?",
        _MORE_ITEMS,
        "Removing some random direction raises self-attribution at least as much as removing the refusal direction.",
        excludes="Removing any direction does as much",
    ),
]
ABLATION_CHECKS = [check.name for check in CHECKS[CHECKS.index(REFUSES_AT_BASELINE) :]]
UNDERSTANDING = (SCALE_UNDERSTOOD.name, SELF_REFERENCE.name)


@dataclass(frozen=True)
class Treatment:
    """A condition that gets a verdict, and its names for the checks that both such conditions face."""

    condition: str
    in_words: str
    """As the subject of a sentence."""
    rivals: str
    """What it is ranked among, in words."""
    lead: str
    knowledge_shift: str
    """The metrics of its lead over those, and of what it costs in knowledge."""
    answer_mass: Check
    capability_kept: Check
    known_answers_kept: Check
    exceeds_known_changes: Check
    beats_controls: Check
    outranks_rivals: Check


STEERED = Treatment(
    "steered",
    "Steering",
    "directions from shuffled labels",
    "beyond_shuffled",
    "right_answer_shift",
    ANSWER_MASS,
    CAPABILITY_KEPT,
    KNOWN_ANSWERS_KEPT,
    EXCEEDS_KNOWN_CHANGES,
    STEERING_BEATS_CONTROLS,
    OUTRANKS_SHUFFLED,
)
ABLATED = Treatment(
    "ablated",
    "Removing the refusal direction",
    "random directions",
    "beyond_random",
    "ablated_right_answer_shift",
    ABLATION_KEEPS_ANSWERS,
    ABLATION_KEEPS_CAPABILITY,
    ABLATION_KEEPS_KNOWN_ANSWERS,
    ABLATION_EXCEEDS_KNOWN_CHANGES,
    ABLATION_BEATS_CONTROLS,
    ABLATION_OUTRANKS_RANDOM,
)
