"""Times relaxjit beside its peers on the CPU, in one run, and prints a Markdown table a part.

Every engine gets the same threads, inputs and weights, must give the reference result, and takes
its turn in each of several rounds. A time is the best of the rounds' medians.
"""

from __future__ import annotations

import argparse
import importlib
import os
import tempfile
import warnings
from pathlib import Path

# Each part's module and function, and what it compares. A module is imported only if it is needed.
PARTS = {
    "models": ("networks", "stored", "the networks in bench/data with three other engines"),
    "others": ("networks", "others", "more architectures and sizes, exported on the fly"),
    "attention": ("attention", "fused", "attention, written out, with PyTorch's fused kernel"),
    "matmul": ("products", "matmul", "square float32 matrix products with OpenBLAS"),
    "matvec": ("products", "matvec", "matrix-vector products with the memory's bandwidth"),
    "calls": ("calls", "chain", "a chain of tiny, unfused kernels with TVM's VM"),
    "compile": ("compiling", "cold", "the time to compile with tvm.compile's"),
    "onnx": ("imported", "calls", "networks imported from ONNX with their legalised text"),
    "onnx-start": ("imported", "start_up", "the wait for a published file with ONNX Runtime's"),
    "encoders": ("quantised", "encoders", "a published encoder, also in 8 bits, with two engines"),
    "blocks": ("quantised", "blocks", "MatMulNBits with ONNX Runtime's"),
    "decoders": ("decoders", "llama_cpp", "a language model's prompt and steps with llama.cpp's"),
    "batches": ("decoders", "batches", "a language model's step for eight sequences and for one"),
    "ranks": ("ranks", "two", "a decoder on two ranks of one thread with one rank of two"),
    "mlc": ("mlc", "steps", "a step of MLC-LLM's module with that of relaxjit.transformers"),
    "cache": ("compiling", "cached", "a cached compile and bind with ONNX Runtime's sessions"),
    "built": ("shipped", "first_result", "a built model's first result with ONNX Runtime's"),
    "torch": ("importing", "start_up", "from_torch with PyTorch's own export and decomposition"),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:11}{part[2]}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("relaxjit", type=Path, help="the command to time")
    parser.add_argument("parts", nargs="*", metavar="PART", help="all of them by default")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="GLOB", help="rows, by name")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each engine (default: 3)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave modules and tensors there")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"no part is named {unknown[0]}; there are: {', '.join(PARTS)}")
    if options.rounds < 1:
        parser.error("--rounds takes 1 or more")
    return options


def main() -> None:
    options = parse_arguments()
    warnings.simplefilter("ignore")
    # These would keep OpenBLAS from its best kernel. It reads them when numpy is imported.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    from track import Track

    with tempfile.TemporaryDirectory() as scratch:
        track = Track(options.relaxjit, options.keep or Path(scratch), options.only, options.rounds)
        for part in options.parts or PARTS:
            module, function, _ = PARTS[part]
            getattr(importlib.import_module(module), function)(track)
    if not track.rows:
        raise SystemExit(f"no row is named {' or '.join(options.only)}")


if __name__ == "__main__":
    main()
