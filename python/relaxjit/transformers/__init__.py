"""Hugging Face's models that generate text, compiled from their own code."""

from ._models import ModelForCausalLM, ModelForSeq2SeqLM, ModelForSpeechSeq2Seq
from ._pages import PagedCache

__all__ = ["ModelForCausalLM", "ModelForSeq2SeqLM", "ModelForSpeechSeq2Seq", "PagedCache"]
