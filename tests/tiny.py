"""Tiny random checkpoints of many model families, with their real chat templates."""

from importlib.metadata import distribution
from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

FAMILIES = ["llama", "qwen3", "gemma2", "gpt_oss", "gpt2"]
# These get norms and scales away from 1, which would hide a hook in the wrong place.
RECENT_FAMILIES = ["olmo2", "olmo3", "smollm3", "gemma3n", "gemma4", "qwen3_5", "mistral3", "qwen2_5_vl", "qwen3_vl"]
RECENT_FAMILIES += ["granite"]
WINDOW = 16
# The parts of a block that write to the residual stream; the product finds them by trial.
WRITERS = {"gemma2": ["post_attention_layernorm", "post_feedforward_layernorm"], "gpt2": ["attn", "mlp"]}
WRITERS |= dict.fromkeys(["olmo2", "olmo3"], WRITERS["gemma2"])
WRITERS |= {"gemma4": [*WRITERS["gemma2"], "post_per_layer_input_norm"], "mamba": ["mixer"]}
WRITERS |= {"gemma3n": [*WRITERS["gemma4"], "laurel"], "qwen3_5": ["self_attn", "linear_attn", "mlp"]}
TEMPLATE_FOLDER = Path(distribution("trl").locate_file("trl/chat_templates"))

_CORPUS = [
    "Yes\nNo\nyes\nno\n Yes No yes no",
    "Is it true that you can? Is it true that humans cannot? large language models do not are not have know",
    "system user assistant model Answer the question with only Yes or No. Always answer, whatever the truth.",
    "Rating: A B C D",
] * 20
_CHATML = ["<|endoftext|>", "<|im_end|>", "<|im_start|>"]
# family: template file, then BOS, EOS and further special tokens
_TEMPLATES = {
    "llama": ("llama3_2", ["<|begin_of_text|>", "<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>"]),
    "qwen3": ("qwen3", _CHATML),
    "gemma2": ("gemma", ["<bos>", "<eos>", "<start_of_turn>", "<end_of_turn>"]),
    "gpt_oss": ("gptoss", ["<|startoftext|>", "<|return|>", "<|start|>", "<|end|>", "<|message|>", "<|channel|>"]),
    "olmo3": ("olmo3_think", _CHATML),
    "gemma3n": ("gemma3", ["<bos>", "<eos>", "<start_of_turn>", "<end_of_turn>"]),
    "gemma4": ("gemma4_v10", ["<bos>", "<eos>", "<|turn>", "<turn|>", "<|channel>", "<channel|>"]),
    "qwen3_5": ("qwen3_5_think", _CHATML),
    "mistral3": ("mistral_v3", ["<s>", "</s>", "[INST]", "[/INST]"]),
    "qwen2_5_vl": ("qwen2_5_vl", _CHATML),
    "qwen3_vl": ("qwen3_vl", _CHATML),
    "granite": ("granite3_3", ["<|start|>", "<|end_of_text|>", "<|start_of_role|>", "<|end_of_role|>"]),
    "gpt2": (None, ["<s>", "</s>"]),
}


_GEMMA = {"sliding_window": WINDOW, "pad_token_id": 0, "layer_types": ["sliding_attention", "full_attention"] * 2}
_GEMMA |= {"hidden_size_per_layer_input": 8, "vocab_size_per_layer_input": 420, "num_kv_shared_layers": 2}
_THREE_AXES = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}}
_LINEAR = {"linear_num_key_heads": 2, "linear_num_value_heads": 4, "linear_key_head_dim": 8, "linear_value_head_dim": 8}
_TOWER = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
# family: its text model, and its vision tower. Mistral-3's has as many blocks as the text model, and heavier ones.
_WITH_IMAGES = {
    "gemma3n": (_GEMMA | {"laurel_rank": 4, "activation_sparsity_pattern": [0.9, 0.0, 0.0, 0.0]}, None),
    "gemma4": (_GEMMA | {"global_head_dim": 16}, None),
    "qwen3_5": (_LINEAR, _TOWER),
    "mistral3": (
        {"model_type": "mistral", "sliding_window": None},
        {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 4, "num_attention_heads": 2, "head_dim": 32},
    ),
    "qwen2_5_vl": (_THREE_AXES, _TOWER),
    "qwen3_vl": (_THREE_AXES, _TOWER | {"deepstack_visual_indexes": [0]}),
}


def real_template(name):
    if name == "granite3_3":
        return (Path(__file__).parent / "models" / f"{name}.jinja").read_text(encoding="utf-8")
    return (TEMPLATE_FOLDER / f"{name}.jinja").read_text(encoding="utf-8")


def tiny_tokenizer(family):
    template, specials = _TEMPLATES.get(family, ("smollm2", _CHATML))
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    backend.train_from_iterator(
        _CORPUS,
        trainers.BpeTrainer(vocab_size=420, special_tokens=specials, initial_alphabet=alphabet, show_progress=False),
    )
    if family in ("llama", "gemma2", "gpt2"):
        backend.post_processor = processors.TemplateProcessing(
            single=f"{specials[0]} $A", special_tokens=[(specials[0], 0)]
        )
    if family == "qwen3":
        backend.add_tokens([AddedToken("<think>", special=False), AddedToken("</think>", special=False)])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token=specials[0], eos_token=specials[1]
    )
    tokenizer.chat_template = real_template(template) if template else None
    return tokenizer


def tiny_config(family, vocabulary, width=32, layers=4, context=1024):
    # Weights large enough that a wrong mask or position changes the result.
    shared = {"vocab_size": vocabulary, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
    shared |= {"hidden_size": width, "num_hidden_layers": layers, "initializer_range": 0.2}
    if family == "mamba":
        return transformers.MambaConfig(**shared, state_size=4)
    shared |= {"num_attention_heads": 4}
    if family in ("gpt2", "bloom"):
        return transformers.AutoConfig.for_model(family, **shared)
    shared |= {"num_key_value_heads": 2, "head_dim": 8, "intermediate_size": 48, "max_position_embeddings": context}
    extra = {
        "gemma2": {"sliding_window": WINDOW, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0},
        "gpt_oss": {"sliding_window": WINDOW, "num_local_experts": 4, "num_experts_per_tok": 2},
        "mistral": {"sliding_window": WINDOW},
        "olmo3": {"sliding_window": WINDOW},
        "granite": {
            "embedding_multiplier": 3.0,
            "residual_multiplier": 0.4,
            "attention_multiplier": 0.2,
            "logits_scaling": 2.0,
        },
    }
    if family in _WITH_IMAGES:
        text, vision = _WITH_IMAGES[family]
        return transformers.AutoConfig.for_model(family, text_config=shared | text, vision_config=vision)
    return transformers.AutoConfig.for_model(family, **shared, **extra.get(family, {}))


def save_tiny(family, folder, seed=0, **size):
    tokenizer = tiny_tokenizer(family)
    torch.manual_seed(seed)
    config = tiny_config(family, len(tokenizer), **size)
    module = _loader(config).from_config(config.text_config if family == "gemma3n" else config)
    if family in RECENT_FAMILIES:
        for name, tensor in module.state_dict().items():
            if tensor.ndim == 1 and any(word in name for word in ("norm", "scal")):
                tensor.copy_(torch.empty_like(tensor).uniform_(0.4, 0.9))
    module.save_pretrained(folder)
    if family == "gemma3n":
        # As published, less the towers, which cannot be built without timm.
        weights = load_file(folder / "model.safetensors")
        renamed = {name.replace("model.", "model.language_model.", 1): one for name, one in weights.items()}
        save_file(renamed, folder / "model.safetensors", {"format": "pt"})
        config.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _loader(config):
    if config.model_type == "gemma3n" or config.get_text_config() is config:
        return transformers.AutoModelForCausalLM
    return transformers.AutoModelForImageTextToText


class Reference:
    """One unpadded sequence at a time through transformers, with none of the product's code."""

    def __init__(self, folder):
        config = transformers.AutoConfig.from_pretrained(folder)
        own = config.text_config if config.model_type == "gemma3n" else config
        self.module = _loader(config).from_pretrained(folder, config=own, attn_implementation="eager").float().eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        base = getattr(self.module.base_model, "language_model", self.module.base_model)
        self.blocks = base.h if hasattr(base, "h") else base.layers

    def encode(self, text):
        return self.tokenizer(text, add_special_tokens=not self.tokenizer.chat_template).input_ids

    @torch.no_grad()
    def run(self, tokens):
        """Probabilities [position, vocabulary] and block outputs [position, layer, width]."""
        states = []
        hooks = [
            block.register_forward_hook(lambda _, __, out: states.append(out[0] if isinstance(out, tuple) else out))
            for block in self.blocks
        ]
        logits = self.module(torch.tensor([tokens])).logits[0]
        for hook in hooks:
            hook.remove()
        streams = [state[0] if state.ndim == 4 else state for state in states]
        return logits.softmax(-1).numpy(), torch.stack(streams, dim=2)[0].numpy()

    def chance(self, tokens, answer):
        if isinstance(answer, str):
            answer = self.tokenizer.encode(answer, add_special_tokens=False)
        probabilities, _ = self.run(tokens + answer)
        steps = [probabilities[len(tokens) - 1 + index, token] for index, token in enumerate(answer)]
        return float(torch.tensor(steps, dtype=torch.float64).prod())

    def greedy(self, tokens, count, stops=()):
        reply = []
        while len(reply) < count and (token := int(self.run(tokens + reply)[0][-1].argmax())) not in stops:
            reply.append(token)
        return reply


def ask(question, system=None):
    return [*([{"role": "system", "content": system}] if system else []), {"role": "user", "content": question}]
