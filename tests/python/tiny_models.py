"""Checkpoints of transformers' architectures, with two layers of random weights."""

import torch
import transformers

VOCABULARY = 96
TOKENS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 400,
    "initializer_range": 0.15,
}

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def save(auto_class, kind, folder, **settings):
    """Returns the model. Biases and norms are random too, so that each of them counts."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **TOKENS | settings)
    model = auto_class.from_config(config, attn_implementation="eager").eval().requires_grad_(False)
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model


def save_decoder(kind, folder, **settings):
    return save(transformers.AutoModelForCausalLM, kind, folder, **DECODER | settings)


def tokens(*shape):
    return torch.randint(3, VOCABULARY, shape, generator=torch.Generator().manual_seed(sum(shape)))


def padded(*shape):
    """The arguments for a batch whose second row is padded on the left."""
    ids = tokens(*shape)
    ids[1, : shape[1] // 2] = 0
    return {"input_ids": ids, "attention_mask": (ids != 0).long()}


def assert_close(found, expected, tolerance=1e-4):
    torch.testing.assert_close(found, expected, rtol=0, atol=tolerance)


def assert_same_text(model, reference, inputs, **options):
    texts = []
    for each in model, reference:
        torch.manual_seed(1)
        texts.append(each.generate(**inputs, max_new_tokens=12, **options))
    assert torch.equal(*texts)
