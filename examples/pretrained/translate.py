"""Translates English to German with T5: python translate.py [SENTENCE]..."""

import sys

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from relaxjit.transformers import ModelForSeq2SeqLM

NAME = "google-t5/t5-small"
SENTENCES = ["The house is small.", "We translate these sentences together, in one padded batch."]


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    tasks = [f"translate English to German: {each}" for each in sys.argv[1:] or SENTENCES]
    inputs = tokenizer(tasks, padding=True, return_tensors="pt")
    model = ModelForSeq2SeqLM.from_pretrained(NAME, weights="float32")
    reference = AutoModelForSeq2SeqLM.from_pretrained(NAME, dtype=torch.float32)
    for beams in 1, 4:
        tokens = model.generate(**inputs, max_new_tokens=60, num_beams=beams)
        print(*tokenizer.batch_decode(tokens, skip_special_tokens=True), sep="\n")
        expected = reference.generate(**inputs, max_new_tokens=60, num_beams=beams)
        torch.testing.assert_close(tokens, expected)
    print("Greedily and with beams, that is transformers' own text.")


if __name__ == "__main__":
    main()
