"""The real ROS 2 graph, each node in its own process. These check behaviour, never speed."""

import csv
import json
import os
import re
import signal
import statistics
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from live import ON_HUMBLE, PATIENCE_S, join, on_loopback_alone, running, topics, uses_shared_memory

# isort: split
from lifecycle_msgs.srv import GetState
from rcl_interfaces.srv import ListParameters

from timelynet_ros.driving.gate import State
from timelynet_ros.nodes.graph import replay_graph
from timelynet_ros.nodes.processes import private_domain
from timelynet_ros.nodes.settings import SETTINGS

SHADOW_NODES = {
    "deadline_estimator",
    "selector",
    "perception_control",
    "safety_gate",
    "monitor",
    "simulator",
}
COMMAND = [sys.executable, "-m", "timelynet_ros.cli"]


class Demo:
    def __init__(self, process, folder, probe):
        self.process, self.folder, self.probe = process, folder, probe
        probe.listen(topics.ODOMETRY, topics.GATE_STATE, topics.TIMING, topics.DIAGNOSTICS)

    def speed(self):
        odometry = self.probe.last(topics.ODOMETRY)
        return odometry.twist.twist.linear.x if odometry else 0.0

    def await_driving(self):
        """Until the car moves, and the monitor has counted frames that came after this call."""
        reports = self.probe.heard[topics.DIAGNOSTICS.name]
        reports.clear()
        self.probe.until(lambda: self.speed() > 3)
        self.probe.until(lambda: sum("No frame" not in r.status[0].message for r in reports) > 1)

    def children(self):
        """Process ids by node name."""
        found = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(FileNotFoundError, ProcessLookupError, ValueError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == self.process.pid:
                    words = stat.with_name("cmdline").read_text().split("\0")
                    found[words[words.index("timelynet_ros.nodes") + 1]] = int(stat.parent.name)
        return found

    def domains(self):
        """The ROS domains that the children were started in."""
        files = [Path(f"/proc/{pid}/environ") for pid in self.children().values()]
        environments = [self.probe.until(file.read_bytes) for file in files]  # Empty during exec.
        return {int(re.search(rb"\bROS_DOMAIN_ID=(\d+)", text)[1]) for text in environments}

    def summary(self, status):
        output = self.process.communicate(timeout=PATIENCE_S)[0]
        assert self.process.returncode == status, output
        assert "Traceback" not in output
        return json.loads((self.folder / "summary.json").read_text())["runs"][0]


@contextmanager
def demo(folder, *arguments):
    """The drive outlasts the test's waits."""
    command = [
        *COMMAND,
        "demo",
        "--out",
        folder,
        "--seconds",
        "600",
        "--max-speed",
        "6",
        *arguments,
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            line = next(line for line in process.stdout if "domain" in line)
            with join(re.search(r"domain (\d+)", line)[1]) as probe:
                yield Demo(process, folder, probe)
        finally:
            process.terminate()


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def frames(folder):
    with (folder / "frames.csv").open() as file:
        return {round(float(row["stamp_s"]), 4): row for row in csv.DictReader(file)}


def test_the_demo_survives_a_frozen_network_and_a_dead_monitor(tmp_path):
    with demo(tmp_path / "a folder: 'quoted' é") as drive:
        probe = drive.probe
        drive.await_driving()
        children = drive.children()
        assert set(children) == SHADOW_NODES | {"watchdog"}
        assert ON_HUMBLE or all(map(on_loopback_alone, children.values()))
        assert uses_shared_memory(children["perception_control"])
        probe.until(lambda: probe.publishers_of(topics.ACTUATORS) == ["safety_gate", "watchdog"])
        assert probe.call(GetState, "perception_control/get_state").current_state.label == "active"
        declared = probe.call(ListParameters, "selector/list_parameters").result.names
        assert set(declared) >= set(SETTINGS["selector"].model_fields)
        probe.listen(topics.PLAN)
        assert len(probe.until(lambda: probe.last(topics.PLAN)).poses) > 2

        os.kill(children["perception_control"], signal.SIGSTOP)
        probe.until(lambda: drive.speed() == 0)
        probe.until(lambda: probe.last(topics.GATE_STATE).state == State.STOPPED)
        with suppress(ProcessLookupError):  # On a slow machine it has been replaced by now.
            os.kill(children["perception_control"], signal.SIGCONT)
        drive.await_driving()

        os.kill(children["monitor"], signal.SIGKILL)
        probe.until(lambda: drive.children().get("monitor") not in (None, children["monitor"]))
        drive.await_driving()
        children = drive.children()
        drive.process.send_signal(signal.SIGINT)
        summary = drive.summary(130)
    report = (drive.folder / "report.html").read_text()
    assert "Gate stopped" in report
    assert "The monitor restarted" in report
    assert summary["gate_fallbacks"] >= 1
    assert summary["collisions"] == 0
    assert not any(map(alive, children.values()))
    assert not (drive.folder / "journal.jsonl").exists()


def test_a_shadow_demo_has_no_actuator_shares_no_domain_and_dies_whole(tmp_path):
    with demo(tmp_path / "first", "--shadow") as drive:
        drive.await_driving()
        drive.probe.until(lambda: drive.probe.publishers_of(topics.GATE_STATE))
        assert drive.probe.publishers_of(topics.ACTUATORS) == []
        children = drive.children()
        assert set(children) == SHADOW_NODES

        # A graph shows only what it has discovered so far. Its nodes' domain shows all it ever can.
        with demo(tmp_path / "second", "--shadow") as other:
            other.probe.until(lambda: set(other.children()) == SHADOW_NODES)
            assert drive.probe.domain != other.probe.domain
            for each in (drive, other):
                assert each.domains() == {each.probe.domain}
            other.process.kill()
        drive.process.kill()
        drive.probe.until(lambda: not any(map(alive, children.values())))


def test_a_domain_is_not_given_out_while_a_node_of_its_last_holder_lives():
    with ExitStack() as straggler:
        with private_domain() as first:
            straggler.enter_context(join(first["ROS_DOMAIN_ID"]))
        with private_domain() as second:
            assert second["ROS_DOMAIN_ID"] != first["ROS_DOMAIN_ID"]


def test_a_recorded_lock_step_drive_replays_with_the_same_commands(tmp_path, runtime):
    bag, live, again = tmp_path / "bag", tmp_path / "live", tmp_path / "again"
    with demo(live, "--lock-step", "--record", bag, "--policy", "smallest") as drive:
        timings = drive.probe.heard[topics.TIMING.name]
        drive.await_driving()
        enough = len(timings) + 40
        drive.probe.until(lambda: len(timings) > enough)
        drive.process.send_signal(signal.SIGINT)
        assert drive.summary(130)["distance_m"] > 1
    assert "In lock-step" in (live / "report.html").read_text()

    given = {"bag": str(bag), "out": str(again), "policy": "smallest"}
    with running(replay_graph(runtime, given)) as (processes, probe):
        probe.until(lambda: processes.children["player"].poll() is not None)
        assert processes.children["player"].returncode == 0
    fast = [*COMMAND, "replay", bag, "--fast", "--policy", "smallest", "--backend", "onnxruntime"]
    subprocess.run([*fast, "--out", tmp_path / "fast"], check=True, capture_output=True)
    for folder in (again, tmp_path / "fast"):
        differences = command_differences(frames(live), frames(folder))
        assert len(differences) > 5
        assert statistics.median(differences) < 1e-3


def command_differences(recorded, replayed):
    """A busy machine skips frames, or takes one up before the odometry of its own moment."""
    return [
        max(
            abs(float(row[key]) - float(recorded[stamp][key]))
            for key in ("throttle", "brake", "steer")
        )
        for stamp, row in replayed.items()
        if stamp in recorded and recorded[stamp]["speed_mps"] == row["speed_mps"]
    ]


def test_the_quick_fault_campaign_passes(tmp_path):
    command = [*COMMAND, "faults", "--quick", "--out", tmp_path]
    result = subprocess.run(
        command, capture_output=True, text=True, check=False, timeout=3 * PATIENCE_S
    )
    assert result.returncode == 0, result.stdout + result.stderr
    cases = json.loads((tmp_path / "summary.json").read_text())["cases"]
    assert [case["failure"] for case in cases] == [""] * 5
    assert all(bool(case["since_fault_ms"]) == (case["expected"] == "stops") for case in cases)
