import math

import numpy as np
import pytest
from bag_makers import (
    NANO_CAMERA,
    camera_info,
    drive,
    header,
    image,
    motions,
    odometry,
    picture,
    route,
    twist_fields,
    write_bag,
)

from timelynet_ros.driving.route import Turn
from timelynet_ros.driving.view import pinhole
from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Pose
from timelynet_ros.recordings.bags import types
from timelynet_ros.recordings.bags.bag import Bag
from timelynet_ros.recordings.bags.drive import BagDrive
from timelynet_ros.recordings.bags.topics import Wishes
from timelynet_ros.selection.deadline import DeadlineRule
from timelynet_ros.sensors import Camera

ORIGIN_NS = 10**18


@pytest.fixture
def play(tmp_path_factory):
    def play(records, **wishes):
        path = write_bag(tmp_path_factory.mktemp("drive") / "bag", records)
        with Bag(path, types.DRIVING) as bag:
            recorded = BagDrive(bag, Wishes(**wishes))
            return list(recorded.frames()), " ".join(recorded.notes), recorded.lens

    return play


def images(seconds, every=8):
    return [record for record in drive(seconds, every) if record[1] != types.ODOMETRY]


def speeds(seconds, topic, kind, fields, heading=0.0):
    for motion in motions(seconds, Pose(0.0, 0.0, heading)):
        time_ns = ORIGIN_NS + round(1e9 * motion.stamp_s)
        yield topic, kind, time_ns, fields(time_ns, motion)


def another_camera(name, encoding="bgr8", **changes):
    kind, fields = image(picture(0), encoding)
    return name, kind, ORIGIN_NS, {**fields, "header": header(ORIGIN_NS), **changes}


def deadlines(frames):
    return [DeadlineRule().deadline_ms(f.motion.speed_mps, f.acceleration_mps2) for f in frames]


def test_with_no_route_the_path_driven_announces_its_turn(play):
    frames, notes, _ = play(drive(10, every=8))
    assert "path that was driven" in notes
    assert {frame.guidance.turn for frame in frames} == {Turn.FOLLOW, Turn.LEFT}
    assert frames[20].guidance.turn == Turn.LEFT  # A second before it.
    assert frames[27].guidance.target[1] > 3
    assert frames[-1].guidance.remaining_m == math.inf
    assert frames[4].acceleration_mps2 == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize(
    ("kind", "wrap"),
    [
        (types.TWISTS[0], lambda m: {"twist": twist_fields(m)}),
        (types.TWISTS[1], lambda m: {"twist": {"twist": twist_fields(m)}}),
        (types.TWISTS[2], twist_fields),
        *(
            (kind, lambda m: {"longitudinal_velocity": m.speed_mps, "heading_rate": m.yaw_rate})
            for kind in types.VELOCITY_REPORTS
        ),
        (types.ODOMETRY, lambda m: {"twist": {"twist": twist_fields(m)}}),
    ],
)
def test_a_speed_without_a_pose_gives_the_same_deadlines_and_turn(play, kind, wrap):
    wanted, _, _ = play(drive(8, every=20))
    readings = speeds(8, "/speed", kind, lambda ns, m: {"header": header(ns), **wrap(m)})
    frames, notes, _ = play([*images(8, every=20), *readings])
    assert "reckoned" in notes
    assert deadlines(frames) == pytest.approx(deadlines(wanted), rel=1e-5)
    assert math.dist(frames[-1].motion.pose[:2], wanted[-1].motion.pose[:2]) < 0.5
    assert Turn.LEFT in {frame.guidance.turn for frame in frames}


@pytest.mark.parametrize("heading", [0.7, math.pi / 2, math.pi, -2.0])
def test_a_twist_in_the_maps_frame_gives_the_same_deadlines_on_every_heading(play, heading):
    def in_map(time_ns, motion):
        east, north = Pose(0, 0, motion.pose.yaw).to_world((motion.speed_mps, 0.0))
        twist = {"twist": {"linear": {"x": east, "y": north}}}
        return odometry(time_ns, motion) | {"twist": twist}

    frames, notes, _ = play([*images(2), *speeds(2, "/odom", types.ODOMETRY, in_map, heading)])
    assert deadlines(frames) == pytest.approx(deadlines(play(drive(2, every=8))[0]))
    assert "map's frame" in notes


def test_odometry_without_a_twist_takes_its_speed_from_the_poses(play):
    poses = speeds(2, "/odom", types.ODOMETRY, lambda ns, m: odometry(ns, m) | {"twist": {}})
    frames, notes, _ = play([*images(2), *poses])
    assert frames[-1].motion.speed_mps == pytest.approx(12)
    assert "from its poses" in notes


def test_glitches_leave_deadlines_and_targets_sane(play):
    def glitchy(time_ns, motion):
        changes = {
            0: {"speed_mps": 4e6},
            8: {"speed_mps": math.nan},
            16: {"pose": Pose(0, 0, math.nan)},
            24: {"pose": Pose(1e300, 0, 0)},
            30: {"pose": Pose(9e7, 0, 0)},
        }
        return odometry(time_ns, motion._replace(**changes.get(round(40 * motion.stamp_s), {})))

    frames, notes, _ = play([*images(2), *speeds(2, "/odom", types.ODOMETRY, glitchy)])
    assert len(frames) == 10
    assert all(80 < deadline <= 100 for deadline in deadlines(frames))
    assert all(math.hypot(*frame.guidance.target) < 60 for frame in frames)
    assert "impossible or out of order: 4" in notes


@pytest.mark.parametrize("stamp", [lambda ns: 0, lambda ns: ns - ORIGIN_NS + 10**10])
def test_a_camera_with_no_clock_or_its_own_is_paired_by_the_times_of_recording(play, stamp):
    records = [
        (topic, kind, ns, fields | {"header": header(stamp(ns))} if "cam" in topic else fields)
        for topic, kind, ns, fields in drive(2, every=8)
    ]
    frames, notes, _ = play(records)
    assert deadlines(frames) == deadlines(play(drive(2, every=8))[0])
    assert "not on one steady clock" in notes


def test_a_slow_simulator_is_paired_by_its_stamps_and_released_as_recorded(play):
    slow = [(t, k, 5 * ns + ORIGIN_NS, fields) for t, k, ns, fields in drive(2, 8, origin_ns=0)]
    frames, _, _ = play(slow)
    assert deadlines(frames) == deadlines(play(drive(2, every=8))[0])
    assert [frame.recorded_s for frame in frames] == list(range(10))


def test_frames_without_a_speed_are_counted_and_a_bag_with_only_those_is_refused(play):
    readings = list(speeds(4, "/odom", types.ODOMETRY, odometry))
    frames, notes, _ = play([*images(4), *readings[:40], *readings[120:]])
    assert len(frames) == 13
    assert "no speed at their time: 7" in notes
    with pytest.raises(InputError, match="Record both at the same time"):
        play([*images(1), *readings[120:]])


def test_a_late_route_guides_from_its_arrival_until_it_is_withdrawn(play):
    to_the_right = route([(0.0, 0.0), (40.0, -10.0)])
    paths = [("/plan", types.PATH, ORIGIN_NS + 5 * 10**8, to_the_right)]
    paths += [("/plan", types.PATH, ORIGIN_NS + 15 * 10**8, route([]))]
    frames, notes, _ = play([*drive(2, every=8), *paths])
    assert [round(f.guidance.target[1]) for f in frames] == [0] * 3 + [-10] * 5 + [0] * 2
    assert "Route: /plan" in notes
    assert "guided by the path driven: 5" in notes
    frames, _, _ = play([*drive(2, every=8), *paths], route="driven")
    assert {round(frame.guidance.target[1]) for frame in frames} == {0}


def test_a_route_in_another_frame_is_not_followed(play):
    records = [*drive(1, 8), ("/plan", types.PATH, ORIGIN_NS, route([(0, 0), (9, 9)], "utm"))]
    frames, notes, _ = play(records)
    assert "in the frame 'utm'" in notes
    assert frames[0].guidance.target[1] == pytest.approx(0)
    with pytest.raises(InputError, match="in the frame 'utm', and odometry in 'map'"):
        play(records, route="/plan")


def test_depth_images_a_compressed_twin_and_commands_are_no_choice(play):
    depth = another_camera("/depth/image", "bgra8")
    depth[3]["encoding"] = "32FC1"
    others = [
        depth,
        ("/depth/camera_info", types.CAMERA_INFO, ORIGIN_NS, camera_info(pinhole(Camera()))),
        another_camera("/cam/image/compressed", "jpeg"),
        *speeds(1, "/cmd_vel", types.TWISTS[2], lambda _, m: twist_fields(m)),
    ]
    _, notes, lens = play([*drive(1, 8), *others])
    assert "Camera: /cam/image, 5 frames. Speed: /odom." in notes
    assert lens == pinhole(NANO_CAMERA)
    with pytest.raises(InputError, match=r"(?s)has no speed.*/cmd_vel"):
        play([*images(1), *others])
    with pytest.raises(InputError, match=r"no camera\. /depth/image: .*32FC1"):
        play([depth])


def test_a_real_choice_asks_for_its_flag(play):
    records = [*drive(1, 8), another_camera("/rear/image")]
    records += speeds(1, "/gps/odom", types.ODOMETRY, odometry)
    with pytest.raises(InputError, match=r"cameras: /cam/image, /rear/image\. .* --camera"):
        play(records)
    with pytest.raises(InputError, match=r"speeds: /gps/odom, /odom\. .* --speed"):
        play(records, camera="/rear/image")
    with pytest.raises(InputError, match=r"(?s)--camera: .* no topic /odom .*/rear/image"):
        play(records, camera="/odom")
    frames, _, lens = play(records, camera="rear/image", speed="/gps/odom")
    assert len(frames) == 1
    assert lens is None  # The other camera's calibration is not borrowed.


def test_a_speedometer_is_taken_when_named(play):
    numbers = speeds(1, "/speedometer", types.NUMBERS[0], lambda _, m: {"data": m.speed_mps})
    frames, _, _ = play([*images(1), *numbers], speed="/speedometer")
    assert np.allclose([frame.motion.speed_mps for frame in frames], [9, 9.4, 9.8, 10.2, 10.6])
