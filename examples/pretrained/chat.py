"""Answers with SmolLM2, and continues the question with GPT-2: python chat.py [QUESTION]"""

import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, TextStreamer

from relaxjit.transformers import ModelForCausalLM

NAMES = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
QUESTION = "What does a compiler do, and why is it hard to write one?"
OPTIONS = {"max_new_tokens": 60, "do_sample": False}


def answer(name: str, question: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(name)
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": question}]
        question = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    inputs = tokenizer(question, return_tensors="pt")

    # weights="int4" is several times as fast, but would not give the very same text.
    model = ModelForCausalLM.from_pretrained(name, weights="float32")
    streamer = TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)
    tokens = model.generate(**inputs, **OPTIONS, streamer=streamer)

    reference = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    torch.testing.assert_close(tokens, reference.generate(**inputs, **OPTIONS))
    print(f"\n{name} gives transformers' own text.\n")


if __name__ == "__main__":
    for each in NAMES:
        answer(each, sys.argv[1] if sys.argv[1:] else QUESTION)
