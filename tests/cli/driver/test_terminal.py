"""Job control and the progress line, under an interactive shell on a pseudo-terminal."""
import fcntl
import json
import os
import re
import select
import subprocess
import termios
from pathlib import Path

import pytest
from batch_helpers import install_mock_compiler, write_model
from process_helpers import find_marked_processes, get_marker, install_plugins, wait_until

PROMPT = "prompt> "


class Terminal:
    def __init__(self, nxcc):
        self.master, self.slave = os.openpty()
        self.unread = ""
        env = {**nxcc.env, "PS1": PROMPT, "TERM": "xterm", "NO_COLOR": "", "HISTFILE": "",
               "TRIAL": f"{nxcc.path} trial {get_marker(nxcc)}"}
        self.shell = subprocess.Popen(
            ["env", "--default-signal", "bash", "--norc", "--noediting", "-i"], cwd=nxcc.directory,
            env=env, stdin=self.slave, stdout=self.slave, stderr=self.slave, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        self.expect(PROMPT)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern):
        """Returns the terminal output up to the end of the match."""
        while not (match := re.search(pattern, self.unread)):
            assert select.select([self.master], [], [], 60)[0], self.unread
            self.unread += os.read(self.master, 4096).decode()
        printed, self.unread = self.unread[:match.end()], self.unread[match.end():]
        return printed

    def status(self):
        self.type("echo status=$?\n")
        return int(self.expect(r"status=\d+\r\n.*" + PROMPT).split("status=")[-1].split()[0])


@pytest.fixture
def terminal(nxcc):
    install_plugins(nxcc, "trial")
    terminal = Terminal(nxcc)
    yield terminal
    os.close(terminal.slave)
    os.close(terminal.master)
    terminal.shell.wait()
    wait_until(lambda: not find_marked_processes(nxcc))


def test_sigint_stops_a_loop(nxcc, terminal):
    terminal.type("bash -c 'for i in 1 2; do $TRIAL print=go$i daemon=ready hang; done'\n")
    wait_until((nxcc.directory / "ready").exists)
    terminal.type("\x03")
    printed = terminal.expect(PROMPT)
    assert "go1" in printed and "go2" not in printed and "[F1" not in printed
    assert terminal.status() == 130 and not find_marked_processes(nxcc)


def test_ctrl_z_fg_and_reading(nxcc, terminal):
    def stopped():
        states = [Path(f"/proc/{pid}/stat").read_text() for pid in find_marked_processes(nxcc)]
        return sum(") T " in state for state in states)

    terminal.type("$TRIAL print=go$$ read return=5\n")
    terminal.expect(r"go\d")
    terminal.type("\x1a")
    terminal.expect("Stopped.*\r\n" + PROMPT)
    wait_until(lambda: stopped() == 2)
    terminal.type("fg\n")
    wait_until(lambda: stopped() == 0)
    terminal.type("typed\n")
    terminal.expect("(?s)read typed.*" + PROMPT)
    assert terminal.status() == 5


def test_sighup_leaves_no_process(nxcc, terminal):
    """The fixture closes the terminal, and waits for the processes to exit."""
    terminal.type("exec $TRIAL daemon=ready hang\n")
    wait_until((nxcc.directory / "ready").exists)
    assert find_marked_processes(nxcc)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_progress_line(nxcc, terminal, no_color):
    terminal.type(f"NO_COLOR={no_color} $TRIAL job=Frontend progress=3 await=go error=bad\n")
    printed = terminal.expect(r"\r(\x1b\[2m)?trial: Frontend  3/10  \d+\.\d s  [\d.]+ [KM]iB")
    (nxcc.directory / "go").touch()
    printed += terminal.expect(PROMPT)
    assert re.search(r"\r\x1b\[K(\x1b\[31;20m)?\[ERROR\]", printed)
    assert bool(re.search(r"\x1b\[[\d;]*m", printed)) == (not no_color)


def test_no_progress_reaches_a_pipe_or_a_dumb_terminal(nxcc, terminal):
    steps = "$TRIAL job=Frontend 'sh=sleep 1'"
    terminal.type(f"{steps} 2>&1 | cat >piped & TERM=dumb {steps}; wait\n")
    assert "\x1b" not in terminal.expect(PROMPT)
    assert (nxcc.directory / "piped").read_text() == ""


@pytest.mark.parametrize("limit, ending", [("--timeout=2", "timeout"),
                                           ("--memory-limit=100M", "memory-limit")])
def test_ctrl_s_suspends_no_limit_and_loses_no_message(nxcc, terminal, limit, ending):
    terminal.type(f"$TRIAL {limit} --report=r.json job=Front await=go occupy=150 hang\n")
    terminal.expect("trial: Front|timed out")
    terminal.type("\x13")
    wait_until(lambda: not select.select([], [terminal.slave], [], 0)[1])
    (nxcc.directory / "go").touch()
    wait_until(lambda: not find_marked_processes(nxcc))
    assert json.loads((nxcc.directory / "r.json").read_text())["ending"] == ending
    terminal.type("\x11")
    terminal.expect("activity: +job Front")


def test_batch_progress_line(nxcc, terminal):
    install_mock_compiler(nxcc)
    models = [write_model(nxcc, "a", size=99),
              *(write_model(nxcc, name, "awaits go") for name in "bc")]
    terminal.type(f"{nxcc.path} batch {' '.join(models)} -o out -j1 --memory-budget=1G -- "
                  "--target trn1 --backend vendor --vendor-cc aws/neuronx-cc\n")
    terminal.expect(r"batch: 1 done, 1 running, 1 queued, [\d.]+ MiB of 1.0 GiB")
    (nxcc.directory / "go").touch()
    assert re.search(r"\r\x1b\[Kcompiled  b.hlo", terminal.expect("3 compiled.*\r\n" + PROMPT))
