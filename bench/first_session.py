"""Prints the milliseconds that a new process takes to create its first ONNX Runtime session."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import onnxruntime
from track import THREADS, elapsed_ms


def onnx_session(graph: bytes | Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    return onnxruntime.InferenceSession(graph, options)


if __name__ == "__main__":
    given = sys.stdin.buffer.read()
    print(elapsed_ms(lambda: onnx_session(given)))
