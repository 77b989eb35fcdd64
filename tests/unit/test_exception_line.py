"""The headline of a crash."""

import sys
from pathlib import Path

import pytest

from benchplan._sampling.log import exception_line

FRAME = 'Traceback (most recent call last):\n  File "k.py", line 3, in <module>\n    run()\n'


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ("raise AssertionError('not close!\\n\\nMismatched: 3')", "AssertionError: not close!"),
        ("raise RuntimeError('deep' + '\\nframe' * 200)", "RuntimeError: deep"),
        ("raise AssertionError('\\nNot equal\\nx: 1')", "AssertionError: Not equal"),
        ("import atexit; atexit.register(print, 'bye'); assert False", "AssertionError"),
        ("import atexit; atexit.register(lambda: 1 / 0); {}['k']", "KeyError: 'k'"),
        ("try: 1 / 0\nexcept Exception: raise ValueError('then')", "ValueError: then"),
        ("print('one'); print('two'); raise SystemExit(1)", "two"),
    ],
)
def test_python(bench, script, line):
    Path("work.py").write_text(script)
    done = bench.plan(runner=sys.executable, args=["-S", "work.py"]).run()
    assert done.report["reason"] == f"the workload crashed with exit code 1: {line}"


def test_an_exception_that_was_survived_does_not_explain_a_signal(bench):
    Path("said").write_text(f"{FRAME}ValueError: logged\ngoing on\n")
    assert bench.plan("cat said; kill -SEGV $$").run().report["reason"].endswith(": going on")


@pytest.mark.parametrize(
    ("output", "line"),
    [
        (
            "".join(
                f"[rank1]: {text}\n" for text in f"{FRAME}torch.OutOfMemoryError: full".split("\n")
            )
            + "[W] destroy_process_group() was not called\n",
            "torch.OutOfMemoryError: full",
        ),
        ("libc++abi: terminating due to uncaught exception of type E: no\nAborted\n", "E: no"),
        ("terminate called after throwing an instance of 'int'\nAborted\n", "int"),
        (
            "k: k.c:3: f: Assertion `n > 0' failed.\nAborted\n",
            "k: k.c:3: f: Assertion `n > 0' failed.",
        ),
        ("F01 k.cc:9] Check failed: ok\n*** stack ***\n", "F01 k.cc:9] Check failed: ok"),
        ("thread 'main' panicked at k.rs:2:5:\nno\nnote: run with\n", "panicked at k.rs:2:5: no"),
        ('Current thread:\n  File "k.py", line 3 in f\nExtension modules: numpy\n', ""),
    ],
)
def test_other_reports(output, line):
    assert exception_line(output) == line
