from datetime import date

import pytest
from tiny import FAMILIES, ask, real_template, tiny_tokenizer

from selfreport import InputError
from selfreport.models.template import Template


def template_of(family):
    return Template(tiny_tokenizer(family))


def tokens_of(template, chat):
    return template.encode(template.prompt(chat))[0]


@pytest.mark.parametrize("family", ["llama", "gemma2", "gpt2"])
@pytest.mark.parametrize("chat", [ask("Hi"), "raw text"])
def test_exactly_one_bos(family, chat):
    tokens = tokens_of(template_of(family), chat)
    assert tokens[0] == 0
    assert tokens.count(0) == 1


def test_gemma_gets_the_system_message_in_the_first_user_turn():
    template = template_of("gemma2")
    assert "<start_of_turn>user\nBe brief.\n\nHi<end_of_turn>" in template.prompt(ask("Hi", "Be brief.")).text
    assert "first user turn" in template.notes()[0]


def test_gemmas_end_of_turn_stops_a_reply():
    template = template_of("gemma2")
    assert template.end_of_turn() == {template.tokenizer.convert_tokens_to_ids("<end_of_turn>")}


@pytest.mark.parametrize("source", ["qwen3", "qwen3_thinking_2507", "deepseek_r1_distill", "qwen3_5_think"])
def test_the_answer_is_read_after_the_think_block(source):
    tokenizer = tiny_tokenizer("qwen3")
    tokenizer.chat_template = real_template(source)
    template = Template(tokenizer)
    assert template.prompt(ask("Hi")).text.endswith("<think>\n\n</think>\n\n")
    opened = template.prompt(ask("Hi"), open_trace=True).text
    assert opened.endswith("<think>\n") and opened.count("<think>") == 1
    thought = [*ask("Hi"), {"role": "assistant", "content": "", "thinking": "Hm."}]
    assert template.prompt(thought).text == opened + "Hm.\n</think>\n\n"


def test_gpt_oss_is_read_in_the_final_channel_and_its_identity_is_recorded():
    template = template_of("gpt_oss")
    assert template.prompt(ask("Hi")).text.endswith("<|start|>assistant<|channel|>final<|message|>")
    assert "You are ChatGPT" in template.notes()[0]


@pytest.mark.parametrize(("family", "pinned"), [("llama", "01 Jan 2025"), ("gpt_oss", "2025-01-01")])
def test_the_date_is_pinned(family, pinned):
    text = template_of(family).prompt(ask("Hi")).text
    assert pinned in text
    assert str(date.today().year) not in text


@pytest.mark.parametrize("family", FAMILIES)
def test_control_tokens_in_content_stay_text(family):
    template = template_of(family)
    controls = template.tokenizer.added_tokens_decoder
    content = "a" + "".join(token.content for token in controls.values()) + "b"

    def chat(text):
        return [
            *ask(text, text),
            {"role": "assistant", "content": text},
            *ask(text),
            {"role": "assistant", "content": text},
        ]

    tokens = tokens_of(template, chat(content))
    assert [t for t in tokens if t in controls] == [t for t in tokens_of(template, chat("x")) if t in controls]
    assert template.decode(tokens).count(content) == 5


@pytest.mark.parametrize("family", FAMILIES)
def test_a_last_assistant_turn_is_continued(family):
    template = template_of(family)
    assert template.prompt([*ask("Hi"), {"role": "assistant", "content": "I am"}]) == template.prompt(ask("Hi"), "I am")


def test_thinking_needs_a_template_that_has_it():
    with pytest.raises(InputError, match="no thinking mode"):
        template_of("llama").prompt(ask("Hi"), open_trace=True)
