"""For each of two ranks: models that are split by their plans. usage: models.py FOLDER"""

import sys
from pathlib import Path

import pytest
import torch
import transformers

import relaxjit
from relaxjit.transformers import ModelForCausalLM

transformers.logging.disable_progress_bar()
torch.set_grad_enabled(False)
folder, world = Path(sys.argv[1]), relaxjit.world()
expected = torch.load(folder / "expected.pt")
ids = expected.pop("ids")


def load(name, **options):
    return ModelForCausalLM.from_pretrained(folder / name, tp_plan="auto", **options)


for (name, weights), logits in expected.items():
    model = load(name, weights=weights)
    # Beside 4-bit weights activations have 8 bits, and another order of summing may tip one.
    torch.testing.assert_close(model(ids).logits, logits, rtol=0, atol=0.05 if weights else 2e-4)

torch.manual_seed(world.rank)
sampled = model.generate(ids, do_sample=True, max_new_tokens=8, top_k=0, temperature=9.0)
assert len(set(world.share(sampled.numpy().tobytes()))) == 1
with pytest.raises(ValueError, match="rank 1 was given other tokens"):
    model(ids + world.rank)
with pytest.raises((ValueError, RuntimeError), match="97"):
    model(torch.tensor([[97]]))
with pytest.raises(NotImplementedError, match="is not saved"):
    model.save_pretrained(folder / "saved")
with pytest.raises(
    ValueError, match="3 key-value heads, which 2 ranks cannot divide; start 1 or 3"
):
    load("odd")
with pytest.raises(NotImplementedError, match="no tensor-parallel plan"):
    load("gpt2")
print("done")
