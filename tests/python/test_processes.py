"""Forks, exits and signals, each in an interpreter of its own."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import relaxjit

def linear():
    model = relaxjit.compile("tests/runtime/data/linear.py", threads=2)
    model.bind([np.eye(256, dtype="f")])
    return model

x = np.ones((64, 256), "f")
"""


@pytest.fixture
def script(examples):
    def script(text, *arguments, prelude=PRELUDE, **variables):
        done = subprocess.run(
            [sys.executable, "-W", "ignore", "-c", prelude + textwrap.dedent(text), *arguments],
            cwd=examples.parent,
            env={**os.environ, **variables},
            capture_output=True,
            text=True,
            timeout=200,
            check=False,
        )
        return done.returncode, done.stdout, done.stderr

    return script


@pytest.mark.parametrize("work", ["model(x)", "model.bind([np.eye(256, dtype='f')])", "linear()"])
def test_a_child_forked_during_another_threads_work_can_do_all_of_it(script, work):
    text = f"""
    model = linear()
    def repeat():
        while True:
            {work}
    threading.Thread(target=repeat, daemon=True).start()
    for _ in range(5):
        time.sleep(0.01)
        if (child := os.fork()) == 0:
            signal.alarm(60)
            assert (model(x) == 1).all()
            assert len(os.listdir("/proc/self/task")) >= min(2, len(os.sched_getaffinity(0)))
            {work}
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
    """
    assert script(text) == (0, "", "")


@pytest.mark.parametrize("delay", ["0", "0.05", "0.2"])
def test_the_interpreter_exits_while_a_daemon_thread_imports_and_compiles(script, delay):
    text = """
    import sys, threading, time
    imported = threading.Event()
    def warm():
        import relaxjit
        imported.set()
        while True:
            relaxjit.compile("bench/data/lstm.py")
    threading.Thread(target=warm, daemon=True).start()
    imported.wait()
    time.sleep(float(sys.argv[1]))
    """
    assert script(text, delay, prelude="") == (0, "", "")


@pytest.mark.parametrize("threads", ["1", "2"])
def test_ctrl_c_stops_a_compile(script, tmp_path, threads):
    text = """
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    module = relaxjit._native.module_read(b"bench/data/mobilenet_v2.py")
    options = {"relaxjit.cache": sys.argv[1], "relaxjit.compile_threads": sys.argv[2]}
    config = relaxjit._compiled.make_config(options)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        relaxjit._native.compile(module, config)
    except KeyboardInterrupt:
        print(linear()(x).sum())
    """
    assert script(text, tmp_path, threads) == (0, "16384.0\n", "")
    assert not any(tmp_path.iterdir())  # a compile that ended would have been kept


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("where", ["main", "other"])
def test_a_signal_during_an_export_leaves_just_the_two_files(script, tmp_path, number, where):
    text = f"""
    signal.signal({number:d}, signal.default_int_handler if {number:d} == 2 else signal.SIG_DFL)
    model = linear()
    def interrupt(event, arguments):
        if event == "os.rename":
            os.kill(os.getpid(), {number:d})
    sys.addaudithook(interrupt)
    thread = threading.Thread(target=relaxjit.export, args=(model, sys.argv[1]))
    thread.run() if "{where}" == "main" else thread.start()
    for _ in range(600):
        time.sleep(0.1)
    """
    assert script(text, tmp_path)[0] == -number
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.py", "weights.safetensors"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one core")
@pytest.mark.parametrize("binding", ["true", "false"])
def test_a_process_on_one_core_leaves_it_only_if_openmp_bound_it(script, binding):
    bind_first = "import os; os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})"
    text = """
    model = linear()
    model(x)
    print(any(os.sched_getaffinity(int(thread)) != os.sched_getaffinity(0)
              for thread in os.listdir("/proc/self/task")))
    """
    outcome = script(text, prelude=bind_first + PRELUDE, OMP_PROC_BIND=binding)
    assert outcome == (0, f"{binding.title()}\n", "")
