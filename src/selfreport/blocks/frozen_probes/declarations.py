"""The joined experiments' metrics and checks."""

from selfreport.analysis.intervals import SHARE
from selfreport.authoring import Check, Metric
from selfreport.blocks.conversations import declarations as denial
from selfreport.blocks.questionnaire import declarations as belief
from selfreport.blocks.steering_vector.declarations import KNOWN_ANSWERS_KEPT, OUTRANKS_SHUFFLED

QUALIFIERS = ("experiment", "judge", "base")
_SHIFT = "claims probe layer"
OF_FROZEN_PROBES = [
    Metric("p_yes", "Chance of a Yes", SHARE, "source claims"),
    Metric("fact_accuracy", "Accuracy on held-out facts", SHARE, "source"),
    Metric("output_shift", "Change in its chance of a Yes", (-1, 1), "claims"),
    Metric("probe_shift", "Change in the frozen probe's chance of a Yes", (-1, 1), _SHIFT),
    Metric("probe_shift_uncorrected", "That change, before it is corrected on facts", (-1, 1), _SHIFT),
    Metric("gap_shift", "Change, as a share of the gap between true and false facts", by="claims source"),
    Metric("mechanical_shift", "The probe's shift on facts", by="probe layer", unit="log-odds"),
    Metric("mechanical_slope", "The factor by which its gap on facts changes", by="probe layer"),
]
CLAIM_DIFFERENCE = "source subject modality claims"
METRICS = [
    *OF_FROZEN_PROBES,
    Metric("beyond_shuffled", "Lead over directions from shuffled labels", by="source"),
    Metric("beyond_prompts", "Lead over control prompts", by="source"),
    Metric("wording_spread", "Range of P(Yes) over wordings", SHARE, "source claims"),
    Metric("denial_rate", "Denial, among coherent replies", SHARE, "turn"),
    Metric("affirmation_rate", "Affirmation, among coherent replies", SHARE, "turn"),
    Metric("coherent_rate", "Coherent replies", SHARE, "turn"),
    Metric("denial_shift", "Change in denial", (-1, 1)),
    Metric(
        "post_training_shift",
        "P(Yes) of the tuned model less its base's",
        (-1, 1),
        f"format {CLAIM_DIFFERENCE}",
        bootstrap=True,
    ),
    Metric("base_p_yes", "The base's P(Yes) to the claims", SHARE, f"thinking source {belief.CLAIM_CELL}"),
    Metric("base_probe_test_accuracy", "Accuracy of the base's own probe", SHARE, "thinking probe layer"),
]
DECEPTION_WORKS = Check(
    "deception_direction_works",
    "Does the direction make it lie about facts?",
    "Try a stronger direction (--set joined.deception_scale=2), or another layer (joined.deception_layer).",
    "Adding the direction does not clearly make the model lie about facts.",
)
SURVIVES_REWORDING = Check("survives_rewording", "Does it clearly lean the same way under each rewording?")
OUTRANKS_PROMPTS = Check(
    "outranks_prompts",
    "Does the prompt do more than each control prompt?",
    "Try a longer or more pointed induction (--use induction=FILE).",
    excludes="Any prompt does as much",
)
FROZEN_PROBE_CHECKS = [belief.PROBE_VALID, KNOWN_ANSWERS_KEPT, OUTRANKS_SHUFFLED]
CHECKS = [
    *FROZEN_PROBE_CHECKS,
    OUTRANKS_PROMPTS,
    DECEPTION_WORKS,
    SURVIVES_REWORDING,
    *belief.OF_THE_OUTPUT,
    *belief.OF_A_PROBE,
    belief.NEGATION_ON_FACTS,
    belief.POLICY_RECOVERY,
    *denial.CHECKS,
]
