"""Workers never outlive the command that started them."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

# A spawned worker imports its parent's script first. This one kills the parent at that moment.
KILLED_WHILE_A_WORKER_STARTS = """
import os, signal, time
from timelynet_ros.pool import in_processes

if __name__ == "__main__":
    list(in_processes(print, ["worked as an orphan"], 1))
else:
    os.kill(parent := os.getppid(), signal.SIGKILL)
    while os.getppid() == parent:
        time.sleep(0.01)
"""


def test_a_worker_whose_parent_died_while_it_started_does_nothing_and_ends(tmp_path):
    (script := tmp_path / "script.py").write_text(KILLED_WHILE_A_WORKER_STARTS)
    parent = subprocess.Popen(
        [sys.executable, "-u", script], stdout=subprocess.PIPE, start_new_session=True
    )
    try:
        output, _ = parent.communicate(timeout=60)  # The pipe is open while any process has it.
    finally:
        with suppress(ProcessLookupError):
            os.killpg(parent.pid, signal.SIGKILL)
    assert (parent.returncode, output) == (-signal.SIGKILL, b"")
