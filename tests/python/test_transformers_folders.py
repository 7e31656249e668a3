"""What a Hugging Face model leaves on disk: its saved folder, and its entry in the cache."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from tiny_models import save_decoder, tokens

import relaxjit
from relaxjit.transformers import ModelForCausalLM, ModelForSeq2SeqLM, _kept


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


def load(home, folder="checkpoint", **options):
    config = {"relaxjit.cache": home / "cache"}
    return ModelForCausalLM.from_pretrained(home / folder, threads=1, config=config, **options)


@pytest.fixture(scope="module")
def first(home):
    save_decoder("llama", home / "checkpoint", tie_word_embeddings=True)
    model = load(home, weights="int4")
    model.generation_config.eos_token_id = [95, 94]
    model.save_pretrained(home / "saved")
    return model


@pytest.fixture
def no_tracing(first, monkeypatch):
    def export(*_args, **_keywords):
        pytest.fail("it was traced again")

    monkeypatch.setattr(torch.export, "export", export)


def assert_same(model, first):
    assert torch.equal(model(tokens(2, 7)).logits, first(tokens(2, 7)).logits)


def test_a_second_load_compiles_nothing_and_maps_the_weights(home, first, no_tracing):
    objects = set((home / "cache").glob("*.rxj"))
    model = load(home, weights="int4")
    assert_same(model, first)
    assert set((home / "cache").glob("*.rxj")) == objects
    assert str(home / "cache/models") in Path("/proc/self/maps").read_text()


def test_a_saved_folder_loads_again_and_can_be_saved_over(home, first, no_tracing):
    load(home, "saved").save_pretrained(home / "saved")
    model = load(home, "saved", max_length=20)
    assert_same(model, first)
    assert (model.max_length, model.generation_config.eos_token_id) == (20, [95, 94])


@pytest.mark.parametrize("start, newline", [("", "\n"), ("\ufeff", "\r\n")])
def test_a_stored_folder_loads_however_an_editor_saved_it(data, tmp_path, start, newline):
    shutil.copytree(data.parents[1] / "compat/data/language_model", tmp_path, dirs_exist_ok=True)
    for path in tmp_path / "model.py", tmp_path / "relaxjit.json":
        path.write_text(start + path.read_text(), "utf-8", newline=newline)
    logits = ModelForCausalLM.from_pretrained(tmp_path, threads=1)(torch.tensor([[5, 6, 7]])).logits
    assert logits[0, -1, 1:4].tolist() == pytest.approx([-0.474, -0.130, -0.069], abs=0.02)


def test_a_damaged_entry_is_a_miss(home, first, no_tracing):
    before = set((home / "cache/models").iterdir())
    load(home, "saved", max_length=30)
    (entry,) = set((home / "cache/models").iterdir()) - before
    (entry / "weights.packed").write_bytes(b"")
    assert_same(load(home, "saved", max_length=30), first)
    assert (entry / "weights.packed").stat().st_size


def test_old_entries_make_room(home, first, no_tracing, tmp_path, monkeypatch):
    monkeypatch.setattr(_kept, "_LIMIT", 1)
    for length in 10, 11:
        load(tmp_path, home / "saved", max_length=length)
    assert len(list((tmp_path / "cache/models").iterdir())) == 1


def test_a_changed_folder_is_not_taken_for_the_old_one(home, first, no_tracing):
    shutil.copytree(home / "saved", home / "changed")
    model = load(home, "changed")
    (home / "changed/generation_config.json").write_text('{"eos_token_id": 7}', "utf-8")
    assert load(home, "changed").generation_config.eos_token_id == 7
    with pytest.raises(ValueError, match="has changed since it was loaded"):
        model.save_pretrained(home / "elsewhere")


def test_what_a_saved_folder_cannot_give_is_refused(home, first):
    with pytest.raises(ValueError, match="was saved with weights='int4'"):
        load(home, "saved", weights="int8")
    with pytest.raises(ValueError, match="was saved with max_length=400"):
        load(home, "saved", max_length=401)
    with pytest.raises(ValueError, match="ModelForSeq2SeqLM cannot load"):
        ModelForSeq2SeqLM.from_pretrained(home / "saved")
    shutil.copytree(home / "saved", home / "newer")
    (home / "newer/relaxjit.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(OSError, match="needs a newer relaxjit"):
        load(home, "newer")


def test_the_c_example_generates_from_a_saved_folder(home, first, examples):
    package, program = Path(relaxjit.__file__).parent, home / "complete"
    flags = [f"-I{package}/include", f"-L{package}/lib", f"-Wl,-rpath,{package}/lib", "-lrelaxjit"]
    subprocess.run(["cc", examples / "c/complete.c", "-o", program, *flags], check=True)
    prompt = tokens(1, 260)
    words = [program, home / "saved", "6", *map(str, prompt[0].tolist())]
    printed = subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout
    expected = first.generate(prompt, max_new_tokens=6, eos_token_id=None)[0, 260:]
    assert list(map(int, printed.split())) == expected.tolist()
