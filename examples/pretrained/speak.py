"""Speaks with Kokoro, from its published ONNX file: python speak.py [PHONEMES [VOICE.bin]]

The model is compiled once, for any number of phonemes. It works out itself how long each lasts. A
voice is a file from the repository's folder voices/; without one the style is all zeros, which
the model was not trained on.
"""

import json
import sys
import tempfile
import wave
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download

import relaxjit

NAME, RATE, STYLE = "onnx-community/Kokoro-82M-v1.0-ONNX", 24000, 256
PHONEMES = "həlˈO wˈɜɹld, ðɪs ɪz kəmpˈIld ʤˈʌst ɪn tˈIm."  # noqa: RUF001


def inputs_for(phonemes: str, voice: str | None) -> dict[str, Any]:
    tokenizer = json.loads(Path(hf_hub_download(NAME, "tokenizer.json")).read_text("utf-8"))
    ids = [tokenizer["model"]["vocab"][letter] for letter in f"${phonemes}$"]
    styles = np.fromfile(voice, np.float32).reshape(-1, 1, STYLE) if voice else None
    return {
        "input_ids": np.array([ids]),
        "style": np.zeros((1, STYLE), np.float32) if styles is None else styles[len(phonemes)],
        "speed": np.ones(1, np.float32),
    }


def write_wav(path: Path, samples: Any) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples / abs(samples).max(initial=1) * 32767).astype("<i2").tobytes())


def require_close(what: str, found: Any, expected: Any, tolerance: float) -> None:
    if found.shape != expected.shape:
        raise SystemExit(f"{what}: the shape is {found.shape}, not {expected.shape}")
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    if not error <= tolerance:
        raise SystemExit(f"{what}: {error:.1e} from ONNX Runtime's")
    print(f"{what}: within {error:.1e} of ONNX Runtime's.")


def check(path: str, inputs: dict[str, Any]) -> None:
    """Halfway, the model takes the phases of a spectrum whose silent bins hold only rounding, and
    no two engines round alike. So each half is checked by itself: both engines' second halves go on
    from one spectrum."""
    model = onnx.load(path)
    (transform,) = (node for node in model.graph.node if node.op_type == "STFT")
    given = onnx.helper.make_tensor_value_info(transform.output[0], 1, [1, "frames", 11, 2])
    model.graph.output.add().name = given.name
    expected, spectrum = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    model.graph.output[1].name = transform.output[0] = "own_spectrum"
    model.graph.input.append(given)
    samples, own_spectrum = relaxjit.from_onnx(model)(*inputs.values(), spectrum)
    # Its sines are of phases of many thousands, in float32.
    require_close("The excitation's spectrum", own_spectrum, spectrum, 0.1)
    require_close("The waveform", samples, expected, 1e-3)


def main() -> None:
    phonemes = sys.argv[1] if sys.argv[1:] else PHONEMES
    inputs = inputs_for(phonemes, sys.argv[2] if sys.argv[2:] else None)
    path = hf_hub_download(NAME, "onnx/model.onnx")
    (samples,) = relaxjit.from_onnx(path)(**inputs)
    if not np.isfinite(samples).all():
        raise SystemExit("the waveform is not finite")
    output = Path(tempfile.mkdtemp()) / "speech.wav"
    write_wav(output, samples)
    print(f"{len(samples) / RATE:.2f} s of speech are in {output}")
    check(path, inputs)


if __name__ == "__main__":
    main()
