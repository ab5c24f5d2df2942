"""Bags with side cameras and a LiDAR."""

import tracemalloc

import numpy as np
import pytest
from bag_makers import NANO_CAMERA, camera_info, cloud, drive, header, image, picture, write_bag

from timelynet_ros.driving.matcher import WAIT_S, Matcher
from timelynet_ros.driving.registry import preset
from timelynet_ros.driving.view import pinhole
from timelynet_ros.errors import InputError
from timelynet_ros.evaluation.footage import open_footage
from timelynet_ros.evaluation.playback import at_recorded_times
from timelynet_ros.geometry import direction
from timelynet_ros.recordings.bags import types
from timelynet_ros.recordings.bags.topics import Wishes

SENSORS = preset("interfuser-nano").sensors
OWN = {name: f"/car/{name}" for name in SENSORS}
FOREIGN = dict(zip(SENSORS, ("/cam0", "/cam1", "/cam2", "/velodyne_points"), strict=True))
RAYS = 1000


def rigged(seconds=0.5, names=OWN, late_ns=1_000_000, lidar_until_s=99.0):
    """The other sensors share each frame's stamp, and are recorded `late_ns` after it."""
    frames, rng = 0, np.random.default_rng(0)
    for topic, kind, time_ns, fields in drive(seconds, origin_ns=0):
        if kind == types.ODOMETRY:
            yield topic, kind, time_ns, fields
        elif kind == types.CAMERA_INFO:
            for name in names.keys() - {"lidar"}:
                yield f"{names[name]}/camera_info", kind, time_ns, camera_info(pinhole(NANO_CAMERA))
        else:
            frames += 1
            for index, (name, place) in enumerate(names.items()):
                at_ns, stamp = time_ns + late_ns * (index > 0), {"header": header(time_ns)}
                if name != "lidar":
                    _, shown = image(picture((frames + 20 * index) % 64))
                    yield f"{place}/image", kind, at_ns, shown | stamp
                elif time_ns < 1e9 * lidar_until_s:
                    rays = direction(np.pi * (frames + np.arange(RAYS) / RAYS))
                    points = np.column_stack([20 * rays, rng.uniform(-2, 0, RAYS)])
                    yield place, types.CLOUD, at_ns, cloud(points) | stamp


def found(path, *rules, sensors=SENSORS):
    with open_footage(path, Wishes(sensors=rules), sensors) as footage:
        return [topic.name.removesuffix("/image") for topic in footage.topics.values()]


def test_topics_are_found_by_name_then_by_type_and_else_asked_for(tmp_path):
    own = write_bag(tmp_path / "own", rigged())
    assert found(own) == list(OWN.values())
    assert found(own, sensors=preset("nano").sensors) == ["/car/rgb_front"]

    foreign = write_bag(tmp_path / "foreign", rigged(names=FOREIGN))
    with pytest.raises(InputError, match=r"/cam2/image\. .*--sensor rgb_left=TOPIC"):
        found(foreign)
    assert found(foreign, "rgb_front=/cam0/image", "rgb_left=cam1/image") == list(FOREIGN.values())
    for rules, words in (
        (["radar=/cam0/image"], "one of rgb_front, rgb_left"),
        (["lidar"], "NAME=TOPIC"),
        (["rgb_left=/cam0/image", "rgb_right=/cam0/image"], "same topic"),
        (["rgb_left=/cam0/image", "rgb_left=/cam1/image"], "given both"),
        (["rgb_left=/velodyne_points"], "--sensor rgb_left=TOPIC: .* no topic"),
    ):
        with pytest.raises(InputError, match=words):
            found(foreign, *rules)


@pytest.mark.parametrize("lacking", ["rgb_right", "lidar"])
def test_a_bag_that_lacks_a_sensor_is_one_message(lacking, tmp_path):
    names = {name: topic for name, topic in OWN.items() if name != lacking}
    with pytest.raises(InputError, match=f"too few .* for the model's {lacking}\\. Record"):
        found(write_bag(tmp_path / "bag", rigged(names=names)))


def test_a_tcp_format_run_is_one_message(tmp_path):
    (tmp_path / "rgb").mkdir()
    with pytest.raises(InputError, match=r"one camera, and the model needs rgb_front, .*lidar"):
        found(tmp_path)


@pytest.mark.parametrize("storage", ["mcap", "ros1"])
@pytest.mark.parametrize("late_ns", [-1_000_000, 3_000_000])
def test_a_frame_has_the_messages_of_its_tick_in_either_order(late_ns, storage, tmp_path):
    path = write_bag(tmp_path / "bag", rigged(late_ns=late_ns), storage)
    with open_footage(path, Wishes(), SENSORS) as footage:
        frames, matcher = list(footage.frames()), Matcher(SENSORS, footage.views())
    assert len(frames) == 10
    for number, frame in list(enumerate(frames, start=1))[2:]:
        readings = matcher.read(frame.others, frame.motion.speed_mps)
        assert np.array_equal(readings["rgb_right"], picture(number + 40))
        assert len(readings["lidar"]) == 2 * RAYS
        # The older half of the ring was around where the car was 50 ms ago.
        older = np.hypot(*(readings["lidar"][RAYS:, :2] - (1.3 - frame.motion.speed_mps / 20, 0)).T)
        assert np.allclose(older, 20, atol=0.02)
        assert frame.wait_s == max(late_ns, 0) / 1e9


def test_waiting_for_a_late_sensor_is_brief_and_counts_as_latency(tmp_path):
    path, now_s = write_bag(tmp_path / "bag", rigged(late_ns=15_000_000)), [0.0]
    with open_footage(path, Wishes(), SENSORS) as footage:
        releases = at_recorded_times(footage.frames(), lambda: sum(now_s), now_s.append)
        waits_s = [sum(now_s) - release.started_s for release in releases]
    assert (len(waits_s), max(waits_s), sum(waits_s)) == pytest.approx((10, WAIT_S, WAIT_S))


def test_a_longer_bag_keeps_no_more_readings_in_memory(tmp_path):
    def peak(seconds):
        path = write_bag(tmp_path / f"bag{seconds}", rigged(seconds))
        tracemalloc.start()
        with open_footage(path, Wishes(), SENSORS) as footage:
            assert sum(1 for _ in footage.frames()) == 20 * seconds
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    short = peak(2)
    assert (peak(5) - short) / 60 < 0.1 * 16 * RAYS
