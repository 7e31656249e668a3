"""Creates a process's first ONNX Runtime session and runs it once, as first_result.c does for us.

Prints the seconds that this takes and the KiB that it adds to the process at its peak. So neither
Python nor loading the library counts.

usage: first_run.py MODEL INPUT.npy OUTPUT.npy [optimised] [lean]
"""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime


def status_kib(key: str) -> int:
    return int(Path("/proc/self/status").read_text().partition(f"{key}:")[2].split()[0])


def main(model: str, source: str, destination: str, *choices: str) -> None:
    image = np.load(source)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    if "optimised" in choices:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if "lean" in choices:
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.add_session_config_entry("session.disable_prepacking", "1")
    Path("/proc/self/clear_refs").write_text("5")  # which forgets the peak so far
    before, start = status_kib("VmRSS"), time.monotonic()
    session = onnxruntime.InferenceSession(model, options)
    (result,) = session.run(None, {session.get_inputs()[0].name: image})
    print(time.monotonic() - start, status_kib("VmHWM") - before)
    np.save(destination, result)


if __name__ == "__main__":
    main(*sys.argv[1:])
