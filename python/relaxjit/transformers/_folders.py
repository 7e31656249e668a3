"""The folder that `save_pretrained` writes, less its weights.

config.json, generation_config.json   as transformers has them
relaxjit.json                         a `Description`
model.py                              the decoder
encoder/model.py, source_keys/model.py
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ._storage import Stored

DESCRIPTION = "relaxjit.json"
_FORMAT = 1


@dataclass(frozen=True)
class Pages:
    """A parameter of the decoder, which is a tensor of (heads, slots, features)."""

    name: str
    heads: int
    features: int


@dataclass(frozen=True)
class Part:
    """A module whose one function is `main`."""

    stored: tuple[Stored, ...]
    pages: tuple[Pages, ...]
    is_flat: bool  # whether its sequences lie end to end in one row


@dataclass(frozen=True)
class Description:
    architecture: str
    weights: str
    max_length: int
    parts: Mapping[str, Part]

    def write(self, folder: Path) -> None:
        fields = {"format": _FORMAT, **dataclasses.asdict(self)}
        (folder / DESCRIPTION).write_text(json.dumps(fields, indent=1), encoding="utf-8")

    @staticmethod
    def read(folder: Path) -> Description:
        path = folder / DESCRIPTION
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] != _FORMAT:
                raise OSError(f"{path}: format {fields['format']} needs a newer relaxjit")
            parts = {
                name: Part(
                    tuple(Stored(**each) for each in part["stored"]),
                    tuple(Pages(**each) for each in part["pages"]),
                    part["is_flat"],
                )
                for name, part in fields["parts"].items()
            }
            return Description(
                fields["architecture"], fields["weights"], fields["max_length"], parts
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise OSError(f"{path}: it is damaged: {error!r}") from error


def place_of(folder: Path, part: str) -> Path:
    """Where a part's model.py and weights are."""
    return folder if part == "decoder" else folder / part
