"""Side cameras and a LiDAR in the real ROS 2 graph. This checks behaviour, never speed."""

from dataclasses import replace

from live import running, topics

from timelynet_ros.driving.gate import State
from timelynet_ros.engine.choice import open_runtime
from timelynet_ros.nodes.graph import embedded_graph

MODEL = "interfuser-nano"
NODES = ("safety_gate", "deadline_estimator", "selector", "perception_control", "simulator")


def test_the_gate_stops_the_car_when_the_lidar_falls_silent():
    """In lock-step, so that a busy machine cannot stop the car first."""
    given = {"lock_step": True, "step_s": 0.025, "policy": "smallest"}
    given |= {"route_m": 100.0, "route_readers": 1}
    graph = embedded_graph(open_runtime(MODEL, "onnxruntime"), given)
    lidar = topics.cloud("lidar")
    with running(replace(graph, nodes=NODES, remaps={"simulator:lidar": "cable"})) as (_, probe):
        plug = probe.publisher(lidar)
        cable = probe.node.create_subscription(lidar.type, "cable", plug.publish, 10, raw=True)
        probe.listen(topics.ODOMETRY, topics.GATE_STATE)

        def shows(state, reason, speed):
            gate, odometry = probe.last(topics.GATE_STATE), probe.last(topics.ODOMETRY)
            found = gate and odometry and (gate.state, gate.reason) == (state, reason)
            return found and speed(odometry.twist.twist.linear.x)

        probe.until(lambda: shows(State.DRIVING, "", lambda mps: mps > 0.5))
        probe.node.destroy_subscription(cable)
        probe.until(lambda: shows(State.STOPPED, "lidar is silent", lambda mps: mps == 0))
