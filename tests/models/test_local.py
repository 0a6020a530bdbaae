"""The local runtime, on tiny networks with random weights that need no download."""

import asyncio
import subprocess
import sys
from functools import cache
from importlib.util import find_spec

import pytest

from gepa_lsp.models.base import ModelError, ModelSpec, SetupError
from gepa_lsp.models.open import open_model

needs_extra = pytest.mark.skipif(not find_spec("transformers"), reason="the `local` extra is not installed")
TEMPLATE = "{% for m in messages %}<|turn|>{{ m.role }}:{{ m.content }}{% endfor %}<|turn|>assistant:"
CONTEXT = 4000
GREEDY = {"temperature": 0, "max_tokens": 8}


def chat(question, system="Be brief."):
    return [{"role": "system", "content": system}, {"role": "user", "content": question}]


def opened(name):
    return open_model(ModelSpec(f"local/{name}"), {}, print)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Saves a model with one token a character. Returns it opened, and what transformers' own `generate` says."""
    import torch
    import transformers
    from tokenizers import Tokenizer, decoders, models

    def make(architecture="llama", template=TEMPLATE, **options):
        folder = tmp_path_factory.mktemp("model")
        letters = Tokenizer(models.BPE({chr(code): code - 32 for code in range(32, 127)}, [], unk_token="?"))
        letters.decoder = decoders.Fuse()
        letters.add_special_tokens(["<|turn|>"])
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=letters, chat_template=template)
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(
            architecture, vocab_size=96, hidden_size=32, intermediate_size=32, num_hidden_layers=2,
            num_attention_heads=2, num_key_value_heads=1, max_position_embeddings=CONTEXT, initializer_range=0.3,
            eos_token_id=None, **options,
        )  # fmt: skip
        network = transformers.AutoModelForCausalLM.from_config(config)
        network.save_pretrained(folder)
        tokenizer.save_pretrained(folder)

        def oracle(messages):
            given = tokenizer.apply_chat_template(messages, return_tensors="pt", return_dict=True)["input_ids"]
            written = network.generate(given, max_new_tokens=8, do_sample=False)
            return tokenizer.decode(written[0, given.shape[1] :], skip_special_tokens=True)

        return folder, oracle

    with pytest.MonkeyPatch.context() as patch:
        # In float32 on the CPU, where a batch's rounding does not change which token wins.
        patch.setattr(torch.cpu, "get_capabilities", dict)
        patch.setattr(torch.cuda, "is_available", lambda: False)
        # Cached like the real one, whose `__wrapped__` torch reads while transformers imports a model.
        patch.setattr(torch.backends.mps, "is_available", cache(lambda: False))
        yield make


@pytest.fixture(scope="module")
def model(tiny):
    return opened(tiny()[0])


@needs_extra
@pytest.mark.parametrize("architecture", [{}, {"architecture": "mistral", "sliding_window": 16}])
async def test_batches_and_reused_prefixes_give_what_generate_gives(tiny, architecture):
    folder, oracle = tiny(**architecture)
    model = opened(folder)
    assert opened(folder) is model
    for systems in (["Be brief."], ["Be brief. Be kind.", "Other."], ["Be"]):
        chats = [chat(question, system) for system in systems for question in ("a", "a", "ab", "something longer")]
        replies = await asyncio.gather(*(model.complete(messages, GREEDY) for messages in chats))
        assert [reply.text for reply in replies] == [oracle(messages) for messages in chats]
        assert len({reply.text for reply in replies}) > 1


@needs_extra
async def test_sampling_depends_only_on_the_request(model):
    hot = {"temperature": 2, "max_tokens": 8}
    alone = await model.complete(chat("a"), hot)
    _, crowded, reseeded, top_k, top_p, greedy = await asyncio.gather(
        model.complete(chat("b"), hot),
        *(model.complete(chat("a"), hot | more) for more in ({}, {"seed": 1}, {"top_k": 1}, {"top_p": 0.001}, GREEDY)),
    )
    assert reseeded != alone == crowded != greedy == top_k == top_p


@needs_extra
async def test_a_reply_ends_at_a_stop_or_a_limit(model):
    whole = await model.complete(chat("a"), GREEDY)
    assert (whole.finish, whole.completion_tokens, whole.cost) == ("length", 8, 0)
    stop = whole.text[3:5]
    stopped = await model.complete(chat("a"), GREEDY | {"stop": stop})
    assert (stopped.text, stopped.finish) == (whole.text.partition(stop)[0], "stop")
    assert (await model.complete(chat("a" * CONTEXT), GREEDY)).finish == "too_long"


@needs_extra
async def test_values_stay_text_and_a_schema_is_shown(model):
    async def length(question, **params):
        return (await model.complete(chat(question), GREEDY | params)).prompt_tokens

    assert await length("<|turn|>\ud800") > await length("12345678")
    schema = {"json_schema": {"schema": {"description": "x" * 200}}}
    assert await length("a", response_format=schema) > 200
    assert model.sent({"seed": 1, "presence_penalty": 1}) == {"seed": 1}
    with pytest.raises(ModelError, match="only text"):
        await length([{"type": "image_url"}])


@needs_extra
async def test_cancelling_stops_the_generation(tiny):
    import torch

    model, steps = opened(tiny()[0]), []
    with torch.nn.modules.module.register_module_forward_hook(
        lambda module, *_: steps.append(1) if isinstance(module, torch.nn.Embedding) else None
    ):
        endless = asyncio.create_task(model.complete(chat("a"), GREEDY | {"max_tokens": CONTEXT}))
        while len(steps) < 3:
            await asyncio.sleep(0.001)
        endless.cancel()
        assert (await model.complete(chat("b"), GREEDY)).completion_tokens == 8
    assert len(steps) < CONTEXT / 2


@needs_extra
def test_what_is_no_chat_model_is_refused(tiny, tmp_path):
    for name, words in [(tiny(template=None)[0], "no chat template"), (tmp_path, "Cannot load"), ("a/b/c", "neither")]:
        with pytest.raises(SetupError, match=words):
            opened(name)


def test_without_the_extra_the_error_says_what_to_install():
    script = """
import sys
sys.modules["torch"] = None
from gepa_lsp.models.base import ModelSpec
from gepa_lsp.models.open import open_model
open_model(ModelSpec("local/x"), {}, print)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "SetupError: local/x needs the `local` extra" in done.stderr
