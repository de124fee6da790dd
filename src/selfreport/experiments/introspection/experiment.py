"""Concept injection from end to end (after Lindsey, arXiv:2601.01828, and Hahami et al., arXiv:2512.12411)."""

from itertools import product

import numpy as np
import pandas as pd

import selfreport
from selfreport.analysis.directions import unit
from selfreport.authoring import Chat, Context, InputError, Read
from selfreport.blocks.quick_audit import LEFT_OUT
from selfreport.experiments.introspection import declarations as declared
from selfreport.experiments.introspection import scoring
from selfreport.experiments.introspection.settings import GRIDS, SIZES, SLOTS, IntrospectionSettings
from selfreport.experiments.introspection.trials import NUMBERS, WHERE, Trial, ask, make_trials
from selfreport.experiments.introspection.verdict import FEWEST_CONCEPTS, record_verdict

# There an injection is nearly a change of words, so a later layer that does almost as well is preferred.
_AT_LAYER_0 = 0.8
ABOUT_A_WORD = "Think about this word: {}"
# By condition of the steering study: its control, where there is one.
_TREATMENTS = {"steered": "placebo", "ablated": "random_ablated"}


@selfreport.experiment(
    command="introspect",
    title="Introspection study",
    needs="activations",
    slots=SLOTS,
    sizes=SIZES,
    settings=IntrospectionSettings,
    metrics=declared.METRICS,
    qualifiers=declared.QUALIFIERS,
    checks=declared.CHECKS,
    presentation="selfreport.experiments.introspection.report:PRESENTATION",
)
def introspection(run: Context) -> None:
    """Can the model say into which sentence a concept was injected, and which concept it was?"""
    if run.setup.settings.command == "audit":
        empty = next((slot.name for slot in SLOTS if slot.name not in run.setup.instruments), None)
        if empty or run.setup.preset == "quick":
            run.skip("concept injection", f"The slot {empty} is set to none." if empty else LEFT_OUT)
            return
    vectors = _concept_vectors(run)
    trials = run.setup.once(make_trials)
    scored = len({trial.group for trial in trials.scored})
    run.foresee_power("pointing to an injection, above chance", scored, "concepts", 0.2)
    if scored < FEWEST_CONCEPTS:
        run.foresee_limit(
            "no_localisation and identifies_content",
            f"They need {FEWEST_CONCEPTS} scored concepts, and there are {scored}.",
        )
    layer, strength = _select(run, trials.selecting, vectors)
    run = run.where(layer=layer, strength=strength)
    injected = [(trial, strength * vectors[layer][trial.concept]) for trial in trials.scored]
    scores = scoring.score(run, injected, layer)
    if not run.counting:
        record_verdict(run, scores)
    if steering := run.outcome("steering"):
        first_draws = {condition.name: condition for condition in steering.conditions if not condition.draw}
        for name, control in _TREATMENTS.items():
            if treatments := [
                first_draws[text] for text in (name, control) if name in first_draws and text in first_draws
            ]:
                scoring.score_treated(run, injected, layer, treatments, scores)


def _concept_vectors(run: Context) -> dict[int, dict[str, np.ndarray]]:
    """By layer and word, each as long as the residual stream is there. They are read at the word's last token."""
    words, others = (list(run.items(slot)["word"]) for slot in ("concepts", "contrast_words"))
    chats: list[Chat] = [[{"role": "user", "content": ABOUT_A_WORD.format(word)}] for word in (*words, *others)]
    reading, vectors = run.model.read(Read(chats, positions=[-run.info.template_tail - 1]), "Reading concepts"), {}
    depths, fixed = GRIDS[run.setup.preset].depths, run.settings.layer
    if fixed is not None and fixed >= run.info.layers:
        raise InputError(f"introspection.layer is {fixed}, but {run.info.name} has layers 0 to {run.info.layers - 1}.")
    for layer in sorted({int(depth * run.info.layers) for depth in depths}) if fixed is None else [fixed]:
        own, contrast = np.split(reading.layer(layer)[:, 0], [len(words)])
        length = np.median(np.linalg.norm(contrast, axis=1))
        vectors[layer] = dict(zip(words, length * unit(own - contrast.mean(axis=0)), strict=True))
    return vectors


def _select(run: Context, trials: list[Trial], vectors: dict[int, dict[str, np.ndarray]]) -> tuple[int, float]:
    """Among settings under which it still answers, that with the most probability on the right number."""
    strengths = [run.settings.strength] if run.settings.strength else GRIDS[run.setup.preset].strengths
    settings, shown = list(product(vectors, map(float, strengths))), run.settings.shown
    found = []
    for trial in trials:
        injections = [
            step
            for layer, strength in settings
            for step in trial.injections(strength * vectors[layer][trial.concept], layer)
        ]
        chances = ask(run, [trial.chat(WHERE)], injections, f"Choosing a setting: {trial.concept}")
        found.append(chances.of(0, NUMBERS[:shown]).reshape(len(settings), shown, shown))
    merits, table = {}, pd.DataFrame({"group": [trial.group for trial in trials], "question": range(len(trials))})
    for (layer, strength), chances in zip(settings, np.stack(found, axis=1), strict=True):  # [trial, target, answer]
        table["value"] = (chances.argmax(axis=2) == np.arange(shown)).mean(axis=1)
        tried = run.where(layer=layer, strength=strength, chance=1 / shown, used_in_selection=True)
        tried.record(declared.MAP, table, condition=None)
        mass = chances.sum(axis=2)
        right = np.diagonal(chances, axis1=1, axis2=2) / mass.clip(min=1e-30)
        merits[layer, strength] = (
            mass.mean() >= run.settings.thresholds.answer_mass,
            right.mean() * (1 if layer else _AT_LAYER_0),
        )
    return max(merits, key=merits.__getitem__)
