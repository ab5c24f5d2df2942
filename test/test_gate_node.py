"""The gate, the watchdog and the router as processes. The test is their clock and their car."""

import os
import signal
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest
from live import ON_HUMBLE, PATIENCE_S, on_loopback_alone, running, topics, uses_shared_memory

# isort: split
from geometry_msgs.msg import TransformStamped
from std_srvs.srv import Trigger

from timelynet_ros.doctor.findings import Level
from timelynet_ros.doctor.machine import check_priority
from timelynet_ros.driving.gate import State
from timelynet_ros.driving.vehicle import Motion
from timelynet_ros.geometry import Pose
from timelynet_ros.nodes import interfaces, messages
from timelynet_ros.nodes.graph import Graph

STEP_S, SPEED_MPS, LEFT = 0.01, 5.0, 0.05

jazzy_only = pytest.mark.skipif(ON_HUMBLE, reason="its Fast DDS is set up differently")


class Bridge:
    """Ticks as CARLA's bridge does, and stands in for perception_control too."""

    def __init__(self, probe, output):
        self.probe, self.ticks, self.topic = probe, 100, topics.command(output)
        probe.listen(self.topic, topics.GATE_STATE)
        self.commands = probe.heard[self.topic.name]

    @property
    def state(self):
        return self.probe.last(topics.GATE_STATE) or interfaces.GateState(reason="silent")

    def tick(self, control=True, patience_s=0.2):
        self.ticks += 1
        probe, now, answered = self.probe, self.ticks * STEP_S, len(self.commands)
        odometry = topics.ODOMETRY.type()
        odometry.header.stamp, odometry.header.frame_id = messages.to_stamp(now), "map"
        messages.write_motion(odometry, Motion(now, Pose(SPEED_MPS * now, 0, 0), SPEED_MPS))
        if control:
            plan = {"x": [SPEED_MPS * (now + t) for t in range(5)], "y": [0.0] * 5, "step_s": 1.0}
            pedals = {"throttle": 0.2, "steer": LEFT, "speed_limit_mps": 10.0}
            message = interfaces.Control(header=odometry.header, **plan, **pedals)
            probe.publisher(topics.CONTROL).publish(message)
        probe.publisher(topics.ODOMETRY).publish(odometry)
        probe.publisher(topics.CLOCK).publish(topics.CLOCK.type(clock=odometry.header.stamp))
        give_up = time.monotonic() + patience_s
        while len(self.commands) == answered and time.monotonic() < give_up:
            probe.spin()

    def until(self, condition, **options):
        return self.probe.until(condition, lambda: self.tick(**options))

    def engage(self, expected="Engaged"):
        self.until(lambda: expected in self.probe.call(Trigger, "timelynet/engage").message)

    def drive(self, expected, read=messages.from_carla):
        """Until this is commanded. Engage again if a watchdog that started late has disengaged."""

        def driving():
            if self.state.state != State.DRIVING:
                self.probe.call(Trigger, "timelynet/engage")
            return self.commands and read(self.commands[-1]) == pytest.approx(expected)

        self.until(driving)


@contextmanager
def bridge(*nodes, remaps=(), **parameters):
    fixed = {"lock_step": True, "use_sim_time": True, "realtime": False, "silence_s": 0.0}
    with running(Graph(nodes, fixed | parameters, remaps=dict(remaps))) as (processes, probe):
        yield Bridge(probe, parameters.get("output", "carla")), processes


def test_lock_step_answers_each_tick_once_even_with_no_control():
    with bridge("safety_gate") as (car, _):
        car.until(lambda: car.commands, control=False)
        # Commands carry the tick that they answer, and reliable delivery keeps their order.
        car.tick(control=False, patience_s=PATIENCE_S)
        car.probe.until(lambda: round(messages.stamp_s(car.commands[-1]) / STEP_S) == car.ticks)
        first = car.ticks + 1
        car.commands.clear()
        for number in range(60):
            car.tick(control=number >= 20, patience_s=PATIENCE_S)
        answered = [round(messages.stamp_s(command) / STEP_S) for command in car.commands]
        assert answered == list(range(first, first + 60))
        assert all(command.throttle == 0 < command.brake for command in car.commands[:20])
        car.drive(-LEFT, lambda command: command.steer)  # CARLA steers right for a positive value.

        car.probe.node.destroy_subscription(next(iter(car.probe.node.subscriptions)))
        car.probe.until(lambda: "nothing subscribes" in car.state.warning, car.tick)


@jazzy_only
def test_the_gate_and_the_watchdog_use_loopback_alone_and_hear_an_ordinary_node():
    with bridge("safety_gate", "watchdog") as (car, processes):
        car.drive((0.2, 0, LEFT))
        car.until(lambda: car.probe.publishers_of(car.topic) == ["safety_gate", "watchdog"])
        for child in processes.children.values():
            assert on_loopback_alone(child.pid)
            assert not uses_shared_memory(child.pid)


@jazzy_only
def test_the_thread_in_which_fast_dds_spins_cannot_starve_the_gate():
    if next(check_priority()).level is not Level.OK:
        pytest.skip("real-time priority is not permitted")
    with running(Graph(("safety_gate",), {})) as (processes, probe):
        probe.listen(topics.HEARTBEAT)
        probe.until(lambda: probe.last(topics.HEARTBEAT))
        pid = processes.children["safety_gate"].pid
        names = {
            f.read_text(): int(f.parent.name) for f in Path(f"/proc/{pid}").glob("task/*/comm")
        }
        (spinner,) = (thread for name, thread in names.items() if name.startswith("dds.asyn"))
        assert 0 < os.sched_getparam(spinner).sched_priority < os.sched_getparam(pid).sched_priority


def test_a_vehicle_needs_an_operator_and_stops_without_its_gate():
    with bridge("safety_gate", "watchdog", on_vehicle=True) as (car, processes):
        probe = car.probe
        car.until(lambda: "not engaged" in car.state.reason)
        assert not any(command.throttle for command in car.commands)

        rival = probe.node.create_publisher(car.topic.type, car.topic.name, 10)
        car.until(lambda: "probe also publishes" in car.state.warning)
        car.engage("Refused: /carla/ego_vehicle/probe also publishes")
        probe.node.destroy_publisher(rival)
        car.engage("Refused: nothing publishes /carla/ego_vehicle/vehicle_control_manual_override")
        probe.publisher(topics.OVERRIDE)
        car.drive((0.2, 0, LEFT))

        probe.publisher(topics.OVERRIDE).publish(topics.OVERRIDE.type(data=True))
        car.until(lambda: car.state.state == State.MANUAL)
        probe.until(lambda: any(c.throttle == c.brake == 0 for c in car.commands))
        car.engage("Refused: the driver has control")
        probe.publisher(topics.OVERRIDE).publish(topics.OVERRIDE.type(data=False))
        car.until(lambda: car.state.state == State.BRAKING and car.commands[-1].brake)
        car.drive((0.2, 0, LEFT))

        processes.children["safety_gate"].send_signal(signal.SIGKILL)
        car.until(lambda: "gate is silent" in car.state.reason, patience_s=0.05)
        car.until(lambda: messages.from_carla(car.commands[-1])[:2] == (0, 1), patience_s=0.05)

        stops = probe.publisher(topics.EMERGENCY_STOP)
        probe.listen(topics.ALARM)

        def owed():
            stops.publish(topics.EMERGENCY_STOP.type(data=True))
            return any(a.state == State.EMERGENCY for a in probe.heard[topics.ALARM.name])

        car.until(owed, patience_s=0.05)
        processes.start("safety_gate")
        car.until(lambda: car.state.state == State.EMERGENCY)
        car.until(lambda: probe.call(Trigger, "timelynet/reset") and "engaged" in car.state.reason)
        car.drive((0.2, 0, LEFT))


@pytest.mark.parametrize(
    ("node", "ending"), [("safety_gate", signal.SIGTSTP), ("watchdog", signal.SIGQUIT)]
)
def test_a_node_that_the_terminal_ends_leaves_the_car_braking(node, ending):
    no_takeover = {topics.OVERRIDE.name: "none"}
    with bridge("safety_gate", "watchdog", remaps=no_takeover, on_vehicle=True) as (car, processes):
        car.drive((0.2, 0, LEFT))
        if node == "watchdog":  # Only a brake that arrives shows that it has discovered the car.
            processes.children["safety_gate"].send_signal(signal.SIGSTOP)
            car.until(lambda: car.commands[-1].brake == 1, patience_s=0.05)
            processes.children["safety_gate"].send_signal(signal.SIGCONT)
            car.drive((0.2, 0, LEFT))
        car.commands.clear()
        processes.children[node].send_signal(ending)
        # The clock stands, so no time-out can be what brakes.
        car.probe.until(lambda: any(command.brake == 1 for command in car.commands))
        assert processes.children[node].wait(PATIENCE_S) == 0


@pytest.mark.parametrize(
    ("output", "package"), [("ackermann", "ackermann_msgs"), ("autoware", "autoware_control_msgs")]
)
def test_other_platforms_get_their_own_signs_and_units(output, package):
    if not find_spec(package):
        pytest.skip(f"{package} is not installed")

    def read(command):
        if output == "ackermann":
            return command.drive.steering_angle, command.drive.speed, command.drive.acceleration
        along = command.longitudinal
        return command.lateral.steering_tire_angle, along.velocity, along.acceleration

    with bridge("safety_gate", "watchdog", output=output, max_steer_rad=0.5) as (car, _):
        takeover, driving = topics.takeover(output), (0.5 * LEFT, SPEED_MPS + 0.5, 1.0)
        publisher, slower = car.probe.publisher(takeover), 1 if output == "ackermann" else -1
        stop, handover = (0, 6 * slower), (0, slower)

        def report(mode, until):
            kind = takeover.type
            ours = mode == "AUTONOMOUS"
            message = (
                kind(data=not ours) if output == "ackermann" else kind(mode=getattr(kind, mode))
            )
            car.until(lambda: publisher.publish(message) or until(), patience_s=0.05)

        def stopping():
            return car.state.state == State.BRAKING and read(car.commands[-1])[1:] == stop

        car.drive(driving, read)
        report("MANUAL", until=lambda: car.state.state == State.MANUAL)
        car.engage("Refused: the driver has control")
        report("AUTONOMOUS", until=stopping)
        assert [read(command)[1:] for command in car.commands].count(handover) == 1
        if output == "autoware":  # The platform still obeys our speed, so silence would hold it.
            car.drive(driving, read)
            report("AUTONOMOUS_VELOCITY_ONLY", until=stopping)
            car.engage("Refused: the driver has control")
            report("AUTONOMOUS", lambda: car.probe.call(Trigger, "timelynet/engage").success)
        car.drive(driving, read)
        car.until(stopping, control=False)


def test_the_router_finds_the_odometrys_frame_within_the_routes():
    if not find_spec("tf2_msgs"):
        pytest.skip("tf2_msgs is not installed")
    route, odometry, link = topics.ROUTE.type(), topics.ODOMETRY.type(), TransformStamped()
    route.header.frame_id = link.header.frame_id = "map"
    odometry.header.frame_id = link.child_frame_id = "odom"
    link.transform.translation.x = 7.0
    with running(Graph(("router",), {"realtime": False})) as (_, probe):
        probe.listen(topics.ROUTE_ORIGIN)
        probe.publisher(topics.ROUTE).publish(route)
        tf = topics.transforms(static=False)

        def publish():
            probe.publisher(topics.ODOMETRY).publish(odometry)
            probe.publisher(tf).publish(tf.type(transforms=[link]))
            probe.spin()

        origin = probe.until(lambda: probe.last(topics.ROUTE_ORIGIN), publish)
    assert messages.read_origin(origin)[1:] == ("odom", "map", (7, 0, 0))
