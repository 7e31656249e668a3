"""Transcribes with Whisper: python transcribe.py [SPEECH.wav]

The file has 16-bit samples, of which the first 30 seconds are read. Without one, it listens to
a sentence in one of Piper's voices.
"""

import json
import sys
import wave
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModelForSpeechSeq2Seq, AutoProcessor

import relaxjit
from relaxjit.transformers import ModelForSpeechSeq2Seq

NAME, RATE = "openai/whisper-tiny", 16000
VOICES, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PHONEMES = "həlˈoʊ wˈɜːld, ðɪs pɹˈoʊɡɹæm wʌz kəmpˈaɪld dʒˈʌst ɪn tˈaɪm."  # noqa: RUF001


def speak() -> tuple[Any, int]:
    about = json.loads(Path(hf_hub_download(VOICES, f"{VOICE}.json")).read_bytes())
    ids = np.array([[about["phoneme_id_map"][x][0] for x in "_".join(f"^{PHONEMES}$")]])
    voice = relaxjit.from_onnx(hf_hub_download(VOICES, VOICE))
    samples = voice(ids, np.array([ids.size]), np.array([0.667, 1, 0.8], np.float32))
    return samples.ravel(), about["audio"]["sample_rate"]


def listen() -> tuple[Any, int]:
    """The samples of one channel, and how many make a second."""
    if not sys.argv[1:]:
        return speak()
    with wave.open(sys.argv[1]) as file:
        if file.getsampwidth() != 2:
            sys.exit(f"{sys.argv[1]}: its samples do not have 16 bits")
        frames = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768
        return frames.reshape(-1, file.getnchannels()).mean(1), file.getframerate()


def main() -> None:
    samples, rate = listen()
    samples = np.interp(np.arange(0, len(samples), rate / RATE), np.arange(len(samples)), samples)
    processor = AutoProcessor.from_pretrained(NAME)
    inputs = processor(samples, sampling_rate=RATE, return_tensors="pt")

    model = ModelForSpeechSeq2Seq.from_pretrained(NAME, weights="float32")
    tokens = model.generate(**inputs)
    print(processor.decode(tokens[0], skip_special_tokens=True))

    reference = AutoModelForSpeechSeq2Seq.from_pretrained(NAME, dtype=torch.float32)
    torch.testing.assert_close(tokens, reference.generate(**inputs))
    print("That is transformers' own text.")


if __name__ == "__main__":
    main()
