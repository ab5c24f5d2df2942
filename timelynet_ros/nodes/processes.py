"""The graph's nodes as child processes, without ROS's launch system."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from timelynet_ros import realtime
from timelynet_ros.errors import InputError
from timelynet_ros.nodes.graph import LAST_NODE, Graph
from timelynet_ros.nodes.network import on_localhost
from timelynet_ros.nodes.restarts import Restarts, finishes_graph
from timelynet_ros.pool import follow_parent

_DOMAINS = range(101, 31, -1)  # Above 101, DDS ports collide with Linux's ephemeral ones.
_FIRST_PORT, _PORTS_PER_DOMAIN = 7400, 250  # As the RTPS standard maps them.
_STOP_S = 3.0
_REPORT_S = 600.0
_WRITERS = (LAST_NODE, "recorder")


@contextmanager
def private_domain() -> Iterator[dict[str, str]]:
    """Yield an environment whose ROS graph is on this machine and hears no other.

    A domain is held as an abstract socket's name, which the kernel frees however we end. A killed
    demo's nodes outlast that for a while, and other programs claim nothing, so the domain's ports
    must be free too.
    """
    for domain in _DOMAINS:
        if str(domain) == os.environ.get("ROS_DOMAIN_ID"):
            continue
        with closing(socket.socket(socket.AF_UNIX)) as claim:
            try:
                claim.bind(f"\0timelynet-domain-{domain}")
            except OSError:
                continue
            if domain in _inhabited_domains():
                continue
            yield on_localhost(os.environ) | {"ROS_DOMAIN_ID": str(domain)}
            return
    raise InputError("Every ROS domain that TimelyNet uses is taken. Stop another demo.")


def _inhabited_domains() -> set[int]:
    """Those in which any process on this machine has a UDP port open."""
    tables = (Path("/proc/net", name) for name in ("udp", "udp6"))
    rows = [row for table in tables if table.exists() for row in table.read_text().splitlines()[1:]]
    ports = (int(row.split()[1].rpartition(":")[2], 16) for row in rows)
    return {(port - _FIRST_PORT) // _PORTS_PER_DOMAIN for port in ports}


class Processes:
    def __init__(self, graph: Graph, environment: dict[str, str], quiet: bool = False) -> None:
        self._graph, self._environment, self._quiet = graph, environment, quiet
        self.cores, self._restarts = realtime.allowed_cores(), Restarts()
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        self.finished = False

    def start(self, node: str) -> None:
        command = self._graph.command(node, again=node in self.children)
        level = "error" if self._quiet else "warn"
        if (old := self.children.get(node)) and old.stdout:
            old.stdout.close()
        command += ["--log-level", level, "--disable-external-lib-logs"]
        self.children[node] = self.spawn(command, piped=node == LAST_NODE)

    def spawn(self, command: list[str], piped: bool = False) -> subprocess.Popen[bytes]:
        """The child is scheduled normally on all our cores, and ends when we do."""
        return subprocess.Popen(
            command,
            env=self._environment | {"OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if piped else None,
            bufsize=0,
            preexec_fn=partial(self._prepare_child, os.getpid()),  # noqa: PLW1509 - only system calls
        )

    def revive(self) -> list[str]:
        """Restart the nodes that have ended, and name them. Raises if one cannot go on."""
        revived = []
        for node, child in self.children.items():
            if (status := child.poll()) is None:
                continue
            if finishes_graph(node, status):
                self.finished = True
            elif refusal := self._restarts.refusal(node, status, time.monotonic()):
                raise InputError(refusal)
            else:
                self.start(node)
                revived.append(node)
        return revived

    def stop(self) -> None:
        """The monitor is told first, so that the others' going is not in its report."""
        order = sorted(self.children, key=lambda node: node != LAST_NODE)
        for node in order:
            self.children[node].terminate()
            self.children[node].send_signal(signal.SIGCONT)
        for node in reversed(order):
            with suppress(subprocess.TimeoutExpired):
                self.children[node].communicate(timeout=_REPORT_S if node in _WRITERS else _STOP_S)
            self.children[node].kill()
            self.children[node].wait()

    def kill(self) -> None:
        for child in self.children.values():
            child.kill()

    def _prepare_child(self, parent: int) -> None:
        """Leave the terminal's process group, so that Ctrl-C reaches the parent alone."""
        os.setpgid(0, 0)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        follow_parent(parent)
        realtime.run_normally(self.cores)
