"""A loaded model: `read` for probabilities and activations, `generate` for text."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

from selfreport.errors import InputError
from selfreport.models.answer_start import require_answer_next
from selfreport.models.capacity import within_memory
from selfreport.models.checkpoint import Checkpoint
from selfreport.models.hooks import Hooks
from selfreport.models.interventions import Intervention, Steps, fitted_steps
from selfreport.models.marks import differ_only_within, with_marks, with_row_marks
from selfreport.models.network import Network
from selfreport.models.options import AnswerPaths
from selfreport.models.prompting import Prompts
from selfreport.models.reading import Gatherer, Layout
from selfreport.models.replies import ReplyWriter, Rows
from selfreport.models.sampling import Sampling
from selfreport.models.selection import EngineChoice
from selfreport.models.selfcheck import sample_texts
from selfreport.models.types import Chat, Option, Reading, Reply


class _Kept(NamedTuple):
    """What a read keeps besides the options' probabilities."""

    activations: bool
    layers: Sequence[int] | None
    positions: Sequence[int] | None
    distribution: bool


class Model:
    """Made by `selfreport.load`."""

    def __init__(self, module: Any, checkpoint: Checkpoint, *, owned: bool = False) -> None:
        """An `owned` module is changed by no one else, so it may be rearranged, and its states kept between calls."""
        self._checkpoint, self.info = checkpoint, checkpoint.info
        self._borrowed = None if owned else module
        self._template = template = checkpoint.template
        self._network = Network(module, owned)
        self._hooks = Hooks(self._network, sample_texts(template.encode_raw)[0])
        self._choice = EngineChoice(self._network, self._hooks, template.encode_raw, owned)
        declared = getattr(module.generation_config, "eos_token_id", None)
        ends = [*(declared if isinstance(declared, list) else [declared]), template.tokenizer.eos_token_id]
        self._stops = {token for token in ends if token is not None} | template.end_of_turn()
        self._writer = ReplyWriter(self._network, self._hooks, self._choice, checkpoint, self._stops, owned)
        require_answer_next(self._choice.reference(), template, self.info.name)

    @property
    def packed(self) -> bool:
        """Whether the fast path is in use. If not, results are the same and come more slowly."""
        return self._choice.fallback_reason is None

    def read(
        self,
        chats: Sequence[Chat],
        options: Sequence[Option] = (),
        *,
        prefill: str = "",
        activations: bool = False,
        layers: Sequence[int] | None = None,
        positions: Sequence[int] | None = None,
        distribution: bool = False,
        greedy_steps: int = 1,
        intervention: Intervention = None,
    ) -> Reading:
        """Reads the chance that each reply starts with each option, without generating it.

        Args:
            chats: Lists of messages, or strings of raw text. A last assistant turn is continued.
            options: Each is a string, or a tuple of spellings that are summed. It may span tokens. Where one begins
                another ("1" and "10"), the longer one's chance is taken out of the shorter.
            prefill: Text that starts the reply. If its last space merges with an option, all are scored from before it.
            activations: Whether to keep the output of every block at the prompt's last token.
            layers: Keep only these blocks, counted from 0. Implies `activations`.
            positions: Keep these tokens, -1 being the prompt's last. Adds an axis, and implies `activations`.
            distribution: Whether to keep the whole next-token distribution.
            greedy_steps: Sum each option's chance over this many tokens of the greedy reply. The sum can pass 1.
            intervention: An `Add`, an `Ablate`, or a list of them that act together. Activations are read after it.
        """
        (steps,) = self._variants([intervention])
        prompts = Prompts(self._template, self._network.config, chats, prefill).marked([steps])
        answers = self._answer_places(prompts, options, greedy_steps, steps)
        kept = _Kept(activations, layers, positions, distribution)
        return self._read(prompts, answers, options, kept, [steps])[0]

    def read_each(
        self,
        chats: Sequence[Chat],
        options: Sequence[Option] = (),
        *,
        interventions: Sequence[Intervention],
        prefill: str = "",
        activations: bool = False,
        layers: Sequence[int] | None = None,
        positions: Sequence[int] | None = None,
        distribution: bool = False,
    ) -> list[Reading]:
        """As `read`, under each intervention in turn (None is no intervention). Blocks below an `Add` run only once."""
        variants, kept = self._variants(interventions), _Kept(activations, layers, positions, distribution)
        prompts = Prompts(self._template, self._network.config, chats, prefill)
        if not differ_only_within(variants):
            prompts = prompts.marked([tuple(chain(*variants))])
            return self._read(prompts, [[place] for place in prompts.answers(options)], options, kept, variants)
        prompts, together = (
            prompts.marked(variants),
            (*variants[0], *(step for step in chain(*variants[1:]) if step.within)),
        )
        (whole,) = self._read(prompts, [[place] for place in prompts.answers(options)], options, kept, [together])
        by_chat = {name: rows for name, rows in vars(whole).items() if name != "options"}
        parts = (slice(at * len(chats), (at + 1) * len(chats)) for at in range(len(variants)))
        return [
            replace(whole, **{name: rows[part] for name, rows in by_chat.items() if rows is not None}) for part in parts
        ]

    def generate(
        self,
        chats: Sequence[Chat],
        *,
        max_tokens: int = 64,
        max_new_tokens: int | None = None,
        temperature: float | Sequence[float] = 0.0,
        top_p: float = 1.0,
        top_k: int | None = None,
        seed: int | Sequence[int] = 0,
        prefill: str = "",
        thinking: bool = False,
        max_trace_tokens: int = 300,
        intervention: Intervention = None,
        interventions: Sequence[Intervention] | None = None,
    ) -> list[Reply]:
        """Writes a reply to each chat. Only these settings apply, never the checkpoint's `generation_config`.

        Args:
            max_tokens: The limit of a reply.
            max_new_tokens: The same, under the name that transformers gives it.
            temperature: One for the call, or one for each chat.
            seed: One for the call, or one for each chat.
            prefill: Text that starts the reply. It is not repeated in the result.
            thinking: Whether the model first writes a trace, which is closed by force after `max_trace_tokens`.
            intervention: An `Add`, an `Ablate`, or a list of them that act together on every chat.
            interventions: One for each chat, in place of that. The chats still share their batches.
        """
        temperatures = temperature if hasattr(temperature, "__iter__") else [temperature] * len(chats)
        sampling = Sampling(list(temperatures), top_p, top_k)
        if len(sampling.temperatures) != len(chats):
            raise InputError(f"Pass one temperature, or one for each of the {len(chats)} chats.")
        if interventions is not None and (intervention is not None or len(interventions) != len(chats)):
            raise InputError(f"Pass either one intervention, or interventions with one for each of {len(chats)} chats.")
        max_tokens = max_tokens if max_new_tokens is None else max_new_tokens
        if max_tokens < 0 or max_trace_tokens < 0:
            raise InputError("A token limit cannot be negative.")
        if isinstance(chats, str):
            raise InputError("Pass a list of chats, not one string.")
        seeds, replies = _row_seeds(seed, len(chats)), dict[int, Reply]()
        by_chat = [fitted_steps(own, self.info) for own in interventions or [intervention] * len(chats)]
        for steps in with_row_marks(by_chat):
            own = replace(sampling, temperatures=[sampling.temperatures[row] for row in steps])
            rows = Rows(own, [seeds[row] for row in steps], list(steps.values()))
            trace_tokens = max_trace_tokens if thinking else None
            written = self._writer.replies([chats[row] for row in steps], rows, prefill, max_tokens, trace_tokens)
            replies.update(zip(steps, written, strict=True))
        return [replies[row] for row in range(len(chats))]

    def reply_tokens(self, chat: Chat) -> list[str]:
        """The tokens of a chat's last turn, if that is the assistant's, each as text."""
        prompt = self._template.prompt(chat)
        rows = zip(self._template.encode(prompt)[0], self._template.spans(prompt), strict=True)
        return [self._template.decode([token]) for token, (_, end) in rows if end > prompt.reply_start]

    def _read(
        self,
        prompts: Prompts,
        answers: list[list[AnswerPaths]],
        options: Sequence[Option],
        kept: _Kept,
        variants: list[Steps],
    ) -> list[Reading]:
        wants_activations = kept.activations or kept.layers is not None or kept.positions is not None
        layers = self._checked_layers(kept.layers) if wants_activations else []
        layout = Layout(prompts.tokens, answers, layers, _checked_positions(kept.positions, prompts), kept.distribution)
        # An option's later tokens do not count: its first all but decides it.
        stems = chain(prompts.tokens, (place.stem for places in answers for place in places))
        if (
            prompts.reply_marks
            and prompts.tokens
            and not any(token & prompts.reply_marks for stem in stems for token in stem)
        ):
            raise InputError(
                "An intervention during the reply cannot change the reply's first token, and nothing later is read "
                "here. Give a prefill, or use generate."
            )

        def attempt() -> list[Gatherer]:
            gatherers = [Gatherer(layout) for _ in variants]
            engine = self._choice.engine(max(map(len, layout.tree.leaves), default=0), len(variants))
            for variant, outputs in engine.run(layout.tree, layout.wanted(prompts.opening()), variants):
                gatherers[variant].add(outputs)
            return gatherers

        readings, names = [], [option if isinstance(option, str) else option[0] for option in options]
        for gathered in within_memory(attempt, self._writer.make_room, self.info.name):
            states = gathered.activations
            if states is not None and kept.positions is None:
                states = states[:, 0]
            chances = gathered.probabilities(len(options))
            readings.append(
                Reading(chances, prompts.texts, states, gathered.log_distribution, names, prompts.questions)
            )
        return readings

    def _variants(self, interventions: Sequence[Intervention]) -> list[Steps]:
        return with_marks([fitted_steps(step, self.info) for step in interventions])

    def _answer_places(
        self, prompts: Prompts, options: Sequence[Option], count: int, steps: Steps
    ) -> list[list[AnswerPaths]]:
        if count < 1:
            raise InputError("greedy_steps is at least 1.")
        places = [[first] for first in prompts.answers(options)]
        if count > 1:
            prompts.require_room(count)
            rows = Rows(Sampling([0] * len(places)), [[0]] * len(places), [steps] * len(places))
            greedy = self._writer.continuations(prompts, rows, count - 1, self._stops, None)
            for row, prompt, reply in zip(places, prompts.tokens, greedy.tokens, strict=True):
                written = tuple(token | prompts.reply_marks for token in reply)
                row += [replace(row[0], stem=prompt + written[: n + 1]) for n in range(len(reply))]
        return places

    def _checked_layers(self, layers: Sequence[int] | None) -> list[int]:
        count = len(self._network.blocks)
        if layers is None:
            return list(range(count))
        if not len(layers) or not all(isinstance(layer, Integral) and 0 <= layer < count for layer in layers):
            raise InputError(f"{self.info.name} has layers 0 to {count - 1}; got {list(layers)}.")
        return [int(layer) for layer in layers]


def _checked_positions(positions: Sequence[int] | None, prompts: Prompts) -> list[int]:
    if positions is None:
        return [-1]
    shortest = min(map(len, prompts.tokens), default=2**31)
    if not len(positions) or not all(-shortest <= position < 0 for position in positions):
        raise InputError(f"Positions count back from the prompt's end, -1 to -{shortest}; got {list(positions)}.")
    return list(positions)


def _row_seeds(seed: int | Sequence[int], rows: int) -> list[list[int]]:
    seeds = [[int(one), 0] for one in seed] if hasattr(seed, "__iter__") else [[int(seed), row] for row in range(rows)]
    if len(seeds) != rows or any(number < 0 for number, _ in seeds):
        raise InputError(f"Pass one seed of 0 or more, or one for each of the {rows} chats.")
    return seeds
