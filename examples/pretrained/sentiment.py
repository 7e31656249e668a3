"""Judges sentences with DistilBERT, through torch.compile: python sentiment.py [SENTENCE]..."""

import sys
import warnings

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SENTENCES = [
    "It compiled at once, and it runs beautifully.",
    "I lost the whole afternoon to a missing semicolon.",
    "What a view!",
]


def main() -> None:
    torch.set_grad_enabled(False)
    model = AutoModelForSequenceClassification.from_pretrained(NAME).eval()
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    warnings.filterwarnings("error", "relaxjit")  # no operator is to be left to PyTorch
    compiled = torch.compile(model, backend="relaxjit", dynamic=True, options={"freeze": True})

    for sentences in sys.argv[1:] or SENTENCES, [SENTENCES[0] * 4, SENTENCES[2]]:
        batch = tokenizer(sentences, padding=True, truncation=True, return_tensors="pt")
        logits = compiled(**batch).logits
        for score, label, sentence in zip(*logits.softmax(-1).max(-1), sentences, strict=True):
            print(f"{score:6.1%} {model.config.id2label[int(label)]}  {sentence[:60]}")
        torch.testing.assert_close(logits, model(**batch).logits, rtol=1e-4, atol=1e-4)
        print("{} x {} tokens: the logits match PyTorch's.".format(*batch.input_ids.shape))


if __name__ == "__main__":
    main()
