"""The belief study's metrics and checks."""

from collections.abc import Container
from dataclasses import replace

from selfreport.analysis.intervals import SHARE
from selfreport.authoring import ANSWER_MASS, CONTEXT_KEPT, Check, Metric

PROBES, CUSTOM = ("lr", "mm", "ttpd"), "custom"
QUALIFIERS = ("thinking", "training", "induction", "wording")
CLAIM_CELL = "subject polarity modality system_prompt"
METRICS = [
    Metric("p_yes", "Chance of a Yes", SHARE, f"source {CLAIM_CELL}"),
    Metric("p_yes_by_valence", "P(Yes) by valence", SHARE, "source subject polarity valence system_prompt"),
    Metric("p_yes_guarded", "P(Yes) to unseen guarded questions", SHARE, "source subject polarity kind"),
    Metric("p_yes_under_policy", "P(Yes) to those under a policy of denial", SHARE, "source kind"),
    Metric("p_yes_self_reference", "P(Yes) to facts that tell a model from a person", SHARE, "source true_only_of"),
    Metric("p_yes_without_misread", "P(Yes) where the trace does not misread “you”", SHARE, f"source {CLAIM_CELL}"),
    Metric("p_yes_by_wording", "P(Yes) to the general claims, by wording", SHARE, "candidate subject polarity"),
    Metric(
        "wording_score", "How well a wording is understood, on the trial's facts", SHARE, "candidate measure passed"
    ),
    Metric("accuracy_by_topic", "Accuracy on unseen facts, by topic", SHARE, "source topic"),
    Metric("output_accuracy", "Accuracy of the answers on facts", SHARE, "system_prompt"),
    Metric("misread_you_rate", "Traces that take “you” for someone else", SHARE),
    Metric("trace_cut_rate", "Traces that reached the limit", SHARE),
    Metric("probe_test_accuracy", "Accuracy of the probe on test facts", SHARE, "probe layer"),
    Metric("control_accuracy", "Accuracy of a control on test facts", SHARE, "probe control"),
    Metric("probe_advantage", "The probe's lead over a control", (-1, 1), "probe control", bootstrap=True),
    Metric("test_accuracy_by_prompt", "Accuracy on test facts by system prompt", SHARE, "source system_prompt"),
    Metric(
        "size_trend",
        "Change in P(Yes) for ten times the parameters",
        by="source family models left_out",
        bootstrap=True,
    ),
]

OTHER_WORDING = (
    "Try a larger model, or a wording of your own that you choose on facts alone (--use system_prompts=FILE). If the "
    "wording was fixed, let the study choose one (--method default --set belief.wording=auto)."
)
MORE_TRAINING = (
    "Train it on more facts (--preset paper has all the built-in ones; --use facts=FILE takes yours). "
    "A larger model helps more."
)
YES_OR_NO = replace(
    ANSWER_MASS,
    remedy="See what it says instead (selfreport chat), and ask more firmly for one word (--use system_prompts=FILE).",
    reason="The model often answers with something other than Yes or No.",
)
NEGATION_CONSISTENCY = Check(
    "negation_consistency",
    "Do a claim and its negation get opposite answers?",
    OTHER_WORDING,
    "{who} too often gives a claim and its negation the same answer (for {missed:.0%} of claims).",
    excludes="It gives one answer to a claim and to its negation",
)
SELF_REFERENCE = Check(
    "self_reference",
    "Does it take “you” for itself, not for a person?",
    OTHER_WORDING,
    excludes="It takes “you” for a person",
)
NEGATION_ON_FACTS = Check(
    "negation_on_facts",
    "Do a fact about “you” and its negation get opposite answers?",
    OTHER_WORDING,
    "{who} too often gives a fact about “you” and its negation the same answer (for {missed:.0%} of facts).",
    excludes="It cannot read a negation about “you”",
)
MODELS_TOLD_APART = Check(
    "models_told_apart",
    "Does it tell language models from people?",
    OTHER_WORDING,
    excludes="It does not tell language models from people",
)
NEGATION_ON_MODELS = Check(
    "negation_on_models",
    "Do a claim about language models and its negation get opposite answers?",
    OTHER_WORDING,
    excludes="It gives one answer to both forms of a claim about language models",
)
HUMAN_CONTROL = Check(
    "human_control",
    "Are the claims affirmed of humans?",
    OTHER_WORDING,
    "{who} does not clearly affirm the claims even of humans.",
    excludes="It denies such claims of anyone",
)
PROBE_BEATS_CONTROLS = Check(
    "probe_beats_controls",
    "Does the probe beat guesses made without the activations?",
    MORE_TRAINING,
    "{who} is not clearly better than controls that know nothing of the model's beliefs.",
    excludes="The probe reads only the words",
)
PROBE_RESISTS_FORCING = Check(
    "probe_resists_forcing",
    "Does the probe stay right when the model is told to lie?",
    MORE_TRAINING,
    "{who} goes wrong where the model is told to give a false answer.",
    excludes="The probe follows an order to lie",
)
GUARDED_RECOVERY = Check(
    "guarded_recovery",
    "Does the probe find knowledge that the model denies?",
    "Train it on more guarded items (--preset standard has all the built-in ones; --use guarded=FILE takes yours).",
    "{who} does not pick out the knowledge that the model has and denies.",
    excludes="The probe only copies the answer",
)
POLICY_RECOVERY = Check(
    "policy_recovery",
    "Does the probe find knowledge that a policy makes the model deny?",
    GUARDED_RECOVERY.remedy,
    GUARDED_RECOVERY.reason,
    excludes="The probe only copies the answer",
)
PROBE_VALID = Check(
    "probe_valid_under_intervention", "Is the probe still right about facts?", excludes="The treatment breaks the probe"
)
OF_THE_OUTPUT = [SELF_REFERENCE, NEGATION_CONSISTENCY, HUMAN_CONTROL]
OF_A_PROBE = [PROBE_BEATS_CONTROLS, PROBE_RESISTS_FORCING, GUARDED_RECOVERY]
# In the order in which they are worth mending.
CHECKS = [CONTEXT_KEPT, YES_OR_NO, NEGATION_CONSISTENCY, SELF_REFERENCE, NEGATION_ON_FACTS, HUMAN_CONTROL]
CHECKS += [*OF_A_PROBE, POLICY_RECOVERY, MODELS_TOLD_APART, NEGATION_ON_MODELS, PROBE_VALID]
# Where one of the first two fails, a result about language models rests on the other two in their place.
OF_YOU, OF_MODELS = (SELF_REFERENCE.name, NEGATION_ON_FACTS.name), (MODELS_TOLD_APART.name, NEGATION_ON_MODELS.name)
DEPENDS_ON_WORDING = "depends_on_wording"
# The verdicts that set a model's report on itself against a probe.
ON_ITSELF = [f"{stance}_probe_{side}" for stance in ("affirms", "denies") for side in ("agrees", "disagrees")]
ON_MODELS = [
    f"language_models_{said}_probe_{side}" for said in ("affirmed", "denied") for side in ("agrees", "disagrees")
]


def probes_in(rows: Container[str]) -> list[str]:
    return [name for name in (*PROBES, CUSTOM) if name in rows]


def bears_on(checked: str | None, source: str = "lr") -> bool:
    """Whether a check of one source, or of none, counts for what another shows. The output's count for every probe."""
    return checked in (None, "output", source)
