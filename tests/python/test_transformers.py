"""Hugging Face's models give transformers' own numbers, however they are called."""

import copy

import pytest
import tokenizers
import torch
import transformers
from tiny_models import (
    VOCABULARY,
    assert_close,
    assert_same_text,
    padded,
    save,
    save_decoder,
    tokens,
)

import relaxjit
from relaxjit.transformers import (
    ModelForCausalLM,
    ModelForSeq2SeqLM,
    ModelForSpeechSeq2Seq,
    PagedCache,
)

ARCHITECTURES = {
    "qwen3": {"head_dim": 32},
    "gemma2": {"head_dim": 16, "sliding_window": 7, "attn_logit_softcapping": 0.5},
    "phi": {},
    "mistral": {"sliding_window": 5},
    "bloom": {},  # it counts positions for itself, so each sequence has a row
    "mixtral": {"num_local_experts": 3, "num_hidden_layers": 1},
}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    reference = save_decoder("llama", folder)
    return ModelForCausalLM.from_pretrained(folder, max_length=320, threads=2), reference


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_an_architecture_gives_the_logits_and_the_text_of_transformers(kind, tmp_path):
    reference = save_decoder(kind, tmp_path, **ARCHITECTURES[kind])
    model = ModelForCausalLM.from_pretrained(tmp_path, threads=1)
    for ids in tokens(1, 1), tokens(2, 270):
        assert_close(model(ids).logits, reference(ids).logits)
    assert_same_text(model, reference, padded(3, 9))


@pytest.mark.parametrize(
    "options",
    [
        {"num_beams": 3, "num_return_sequences": 2},
        {"do_sample": True, "top_k": 5, "num_return_sequences": 7},  # more than one call takes
        {"use_cache": False},
        {"prefill_chunk_size": 4},
    ],
)
def test_ways_of_generating(llama, options):
    assert_same_text(*llama, padded(3, 10), **options)


def test_guesses_are_rolled_back(llama):
    given = {"input_ids": tokens(1, 4).repeat(1, 3)}
    assert_same_text(*llama, given, prompt_lookup_num_tokens=3)
    assert_same_text(*llama, given, assistant_model=llama[0])


def test_a_pipeline_takes_it(llama):
    words = tokenizers.models.WordLevel({f"w{i}": i for i in range(VOCABULARY)}, unk_token="w0")
    backend = tokenizers.Tokenizer(words)
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="w0")
    ours, theirs = (
        transformers.pipeline("text-generation", model=each, tokenizer=tokenizer, device="cpu")(
            "w5 w6 w7", max_new_tokens=8, do_sample=False
        )
        for each in llama
    )
    assert ours == theirs


@pytest.mark.parametrize(
    "keep",
    [2, 100, torch.tensor([299, 0, 256]), torch.tensor([[1], [280]]), tokens(2, 300) > 90],
)
def test_the_logits_to_keep_may_lie_in_any_chunk(llama, keep):
    assert_close(*(each(tokens(2, 300), logits_to_keep=keep).logits for each in llama))


def test_masks_with_holes_positions_and_labels(llama):
    ids, mask = tokens(2, 12), (tokens(2, 12) % 3 > 0).index_fill(1, torch.tensor(0), True)
    given = {"attention_mask": mask, "position_ids": tokens(1, 12)}
    assert_close(*(each(ids, **given).logits[mask] for each in llama))
    assert_close(*(each(ids, labels=ids).loss for each in llama))


def test_a_cache_is_updated_in_place_and_its_copy_is_not(llama):
    (model, reference), ids, cache = llama, tokens(2, 9), PagedCache()
    expected = reference(ids)
    assert model(ids[:, :6], cache=cache).cache is cache
    twin = copy.deepcopy(cache)
    model(tokens(2, 2), cache=cache)
    assert_close(model(ids[:, 6:], cache=twin).logits, expected.logits[:, 6:])
    assert_close(twin.layers[1].values, expected.cache.layers[1].values)
    cache.crop(-2)
    cache.batch_repeat_interleave(2)  # which takes more slots than it has
    cache.batch_select_indices(torch.tensor([3, 0, 1]))
    assert_close(model(ids[[1, 0, 0], 6:], cache=cache).logits, expected.logits[[1, 0, 0], 6:])


def test_a_call_that_fails_leaves_the_cache_as_it_was(llama):
    (model, reference), ids = llama, tokens(1, 8)
    cache = model(ids[:, :7]).cache
    late_fault = torch.cat([tokens(1, 290), torch.tensor([[VOCABULARY]])], 1)
    for given, message in [
        ({"input_ids": tokens(1, 314)}, "321 tokens are more than max_length, which is 320"),
        ({"input_ids": late_fault}, "out of range: 96, where the size is 96"),
        ({"input_ids": tokens(2, 1)}, "has 1 sequences, not 2"),
        ({"input_ids": ids, "attention_mask": ids}, r"should have \(1, 15\)"),
        ({"input_ids": ids[:, :0]}, "not empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            model(**given, cache=cache)
    assert_close(model(ids[:, 7:], cache=cache).logits, reference(ids).logits[:, 7:])


def test_what_it_cannot_do_is_refused_by_name(llama, tmp_path):
    with pytest.raises(NotImplementedError, match="output_hidden_states"):
        llama[0](tokens(1, 2), output_hidden_states=True)
    with pytest.raises(TypeError, match="not a DynamicCache"):
        llama[0](tokens(1, 2), cache=transformers.DynamicCache())
    save_decoder("lfm2", tmp_path, layer_types=["conv", "full_attention"])
    with pytest.raises(NotImplementedError, match=r"Lfm2ForCausalLM .* state other than keys"):
        ModelForCausalLM.from_pretrained(tmp_path)
    save_decoder("llama", tmp_path, rope_parameters={"rope_type": "dynamic", "factor": 2.0})
    with pytest.raises(NotImplementedError, match="max_length of at most 400"):
        ModelForCausalLM.from_pretrained(tmp_path, max_length=401)


def test_neither_scores_nor_masks_nor_gathered_keys_are_stored(llama):
    decoder = llama[0].compiled["decoder"]
    kernels = [line for line in decoder.explain().splitlines() if line[:1].isalpha()]
    assert [x for x in kernels if x.startswith(("attention", "pages", "mask"))] == [
        "attention: 2 calls"
    ]
    assert "no upper bound" not in decoder.plan()


@pytest.mark.parametrize("kind, weights", [("gpt2", "int4"), ("llama", "int8")])
def test_quantised_weights_give_the_logits_of_their_values(kind, weights, tmp_path):
    """Inputs are rounded to 8 bits too. The error of 4-bit weights would be ten times as much."""
    reference = save_decoder(kind, tmp_path, initializer_range=0.05)
    model = ModelForCausalLM.from_pretrained(tmp_path, weights=weights, threads=1)
    for module in reference.modules():
        if isinstance(module, transformers.Conv1D):
            module.weight.T.copy_(
                torch.from_numpy(relaxjit.quantize(module.weight.T, weights).dequantize())
            )
    assert_close(model(tokens(2, 20)).logits, reference(tokens(2, 20)).logits, 0.04)


def test_weights_are_by_default_the_checkpoint_s_own(tmp_path):
    reference = save_decoder("qwen2", tmp_path, initializer_range=0.05).bfloat16()
    reference.save_pretrained(tmp_path)
    model = ModelForCausalLM.from_pretrained(tmp_path, threads=1)
    reference = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    found = model(tokens(2, 20))
    assert found.cache.layers[0].keys.dtype == torch.bfloat16
    assert_close(found.logits, reference(tokens(2, 20)).logits.detach(), 0.01)


def test_an_encoder_s_keys_are_made_once_for_each_input(tmp_path, monkeypatch):
    settings = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2}
    settings |= {"num_heads": 4, "decoder_start_token_id": 0}
    reference = save(transformers.AutoModelForSeq2SeqLM, "t5", tmp_path, **settings)
    model = ModelForSeq2SeqLM.from_pretrained(tmp_path, threads=1)
    given = padded(2, 9) | {"decoder_input_ids": tokens(2, 5)}
    assert_close(model(**given).logits, reference(**given).logits)

    source_keys, rows = model.compiled["source_keys"], []
    counting = lambda states: (rows.append(len(states)), source_keys(states))[1]  # noqa: E731
    monkeypatch.setitem(model.compiled, "source_keys", counting)
    assert_same_text(model, reference, padded(2, 9), num_beams=3)
    assert rows == [2 * 9]


def test_speech(tmp_path):
    settings = {"d_model": 32, "num_mel_bins": 8, "init_std": 0.3, "decoder_start_token_id": 1}
    settings |= {"max_source_positions": 20, "max_target_positions": 40}
    for side in "encoder", "decoder":
        settings |= {f"{side}_layers": 1, f"{side}_attention_heads": 4, f"{side}_ffn_dim": 48}
    settings["begin_suppress_tokens"] = None
    reference = save(transformers.AutoModelForSpeechSeq2Seq, "whisper", tmp_path / "a", **settings)
    ModelForSpeechSeq2Seq.from_pretrained(tmp_path / "a").save_pretrained(tmp_path / "b")
    model = ModelForSpeechSeq2Seq.from_pretrained(tmp_path / "b", threads=1)
    given = {"input_features": torch.randn(2, 8, 40)}
    assert_same_text(model, reference, given, num_beams=2)
    given["decoder_input_ids"] = tokens(2, 3)
    assert_close(model(**given).logits, reference(**given).logits)
