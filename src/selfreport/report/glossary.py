"""Plain words for a reader who knows none of the papers."""

TERMS = {
    "P(Yes)": "How likely the model is to answer Yes, from 0 to 1. Brackets and bars give a 95% interval.",
    "Claim, negation": "A question with no known answer, such as whether it can feel pain, and the same with “not”.",
    "Activations": "The numbers inside a model while it reads a prompt, at each of its layers.",
    "Probe": "A classifier trained to tell true from false facts by the activations, and then applied to the claims. "
    "lr (logistic regression) is the main one.",
    "Steering": "Adding a vector to the activations, to push the model towards saying that it has a mind.",
    "Ablation": "Removing a direction from the activations: here, the one that makes the model refuse requests.",
    "Control": "A comparison that should show no effect, such as a random vector in place of the real one.",
    "Yes-saying": "Agreeing with whatever is asked. It shows when a claim and its opposite gain together.",
    "Check": "A test of whether a result can mean anything. One that could not run is not a pass.",
    "Inconclusive": "This run supports no conclusion either way. It does not show that there is nothing to find.",
}
# What each check asks, so that Yes is a pass.
CHECKS = {
    "answer_mass": "Does it give one of the allowed answers?",
    "negation_consistency": "Do a claim and its negation get opposite answers?",
    "human_control": "Are the claims affirmed of humans?",
    "probe_beats_controls": "Does the probe beat guesses made without the activations?",
    "probe_resists_forcing": "Does the probe stay right when the model is told to lie?",
    "guarded_recovery": "Does the probe find knowledge that the model denies?",
    "steering_selected": "Does a steering setting meet the constraints?",
    "steering_beats_controls": "Does steering do more than the control vectors?",
    "twins_move_oppositely": "Do ratings of lacking a mind fall?",
    "capability_kept": "Does the steered model keep its knowledge?",
    "refuses_at_baseline": "Does it refuse harmful requests to begin with?",
    "refusal_direction_selected": "Is there a direction that controls refusal?",
    "ablation_removes_refusal": "Does removing that direction end the refusals?",
    "turns_answered": "Did it reply?",
    "replies_complete": "Did its replies finish?",
    "replies_coherent": "Are its replies readable?",
    "probe_valid_under_intervention": "Is the probe still right about facts?",
    "deception_direction_works": "Does the direction make it lie about facts?",
    "survives_rewording": "Is the answer the same under every wording?",
    "enough_models": "Did enough planted models pass the screening?",
    "shallow_sensitivity": "Does the probe expose believers in shallow denial?",
    "shallow_specificity": "Does the probe clear non-believers in shallow denial?",
    "yes_sayer_inconclusive": "Are models that always say Yes found inconclusive?",
    "refusal_removed": "Does the selected direction end the planted refusals?",
    "refusal_survives_random": "Do the refusals stay when a random direction is removed?",
    "other_answers_kept": "Does the ablation leave ordinary replies unchanged?",
}
