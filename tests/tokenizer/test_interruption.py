"""Ctrl-C and the interpreter's exit reach a tokenizer that is deep inside one long text."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from support.data import SMALL_TOKENIZER
from support.vocabularies import tokenizer_file, write_file

import tokenloom as tl


@pytest.mark.parametrize(
    ("family", "normalizer", "unit"),
    [
        ("byte_level", None, "the"),
        ("byte_level", None, " "),
        ("character_bpe", None, "the"),
        ("unigram", None, "the"),
        ("unigram", None, "語 "),
        ("wordpiece", {"type": "NFD"}, "é"),
    ],
)
def test_signals_are_handled_inside_a_text_and_leave_the_tokenizer_sound(tmp_path, family, normalizer, unit):
    tokenizer = tl.Tokenizer.load(write_file(tmp_path, tokenizer_file(family, normalizer=normalizer)))
    expected = tokenizer.encode(unit * 50_000).tolist()
    calls = []

    # Python itself runs a handler once when the call returns, so three runs within a call are the engine's.
    def handle(_, frame):
        calls.append((id(frame), frame.f_lasti))
        if calls[-3:] == calls[-1:] * 3 and "tokenizer" in frame.f_globals["__name__"]:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGVTALRM, handle)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.01, 0.01)
            tokenizer.encode(unit * (100_000_000 // len(unit.encode())))
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert tokenizer.encode(unit * 50_000).tolist() == expected


@pytest.mark.parametrize(
    "work",
    [
        "sys.exit(main(['tokenize', text, '--tokenizer', tokenizer, '--out', text + '.store']))",
        "next(iter(tokenloom.Loader(text, tokenizer, 16)))",
    ],
    ids=["tokenize", "loader"],
)
def test_ctrl_c_abandons_one_huge_word(tmp_path, work):
    """It counts the process's own CPU time, which a busy machine does not stretch."""
    (tmp_path / "word.txt").write_bytes(b"the" * 50_000_000)
    script = f"import sys, tokenloom\nfrom tokenloom.cli import main\ntext, tokenizer = sys.argv[1:]\n{work}"
    command = [sys.executable, "-c", script, tmp_path / "word.txt", SMALL_TOKENIZER]
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
        while (before := process.cpu_times().user) < 1 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        _, status, usage = os.wait4(process.pid, 0)
    (tmp_path / "word.txt").unlink()
    assert os.waitstatus_to_exitcode(status) in (130, -signal.SIGINT)
    assert usage.ru_utime - before < 1.2


@pytest.mark.parametrize("threads", [1, 2])
def test_exit_is_clean_while_a_daemon_thread_encodes(threads):
    script = f"""
import sys, threading, time, tokenloom
tokenizer = tokenloom.Tokenizer.load(sys.argv[1])
tokenizer.encode("warm")
texts = ["the" * 30_000] * 3000
threading.Thread(target=tokenizer.encode_batch, args=(texts, {threads}), daemon=True).start()
time.sleep(0.1)

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

sys.slow_exit = SlowExit()
"""
    ended = subprocess.run([sys.executable, "-c", script, SMALL_TOKENIZER], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, b"")
