import shutil
import sqlite3
import struct

import numpy as np
import pytest
from bag_makers import STORAGES, drive, image, write_bag
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags.rosbag2 import Reader

from timelynet_ros.errors import InputError
from timelynet_ros.recordings.bags import storage as chunks
from timelynet_ros.recordings.bags import types
from timelynet_ros.recordings.bags.bag import Bag
from timelynet_ros.recordings.bags.drive import BagDrive
from timelynet_ros.recordings.bags.topics import Wishes
from timelynet_ros.recordings.bags.writer import BagWriter

SECONDS = 1.5  # More than one chunk in every storage.


def as_cdr(message):
    if message.topic.encoding == "ros1":
        return bytes(types.typestore("cdr").ros1_to_cdr(message.data, message.topic.type))
    return bytes(message.data)


def read(path):
    with Bag(path) as bag:
        messages = [(m.topic.name, m.recorded_ns, as_cdr(m)) for m in bag.messages(bag.counts)]
        return sorted(messages), bag.losses()


def only_file(path):
    return path if path.is_file() else next(f for f in path.iterdir() if f.suffix != ".yaml")


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bags")
    return {name: write_bag(folder / name, drive(SECONDS), name) for name in STORAGES}


@pytest.fixture(scope="module")
def written(bags):
    """As rosbags' own reader finds it."""
    with Reader(bags["mcap"]) as reader:
        return sorted((c.topic, time_ns, data) for c, time_ns, data in reader.messages())


@pytest.mark.parametrize("storage", STORAGES)
def test_every_storage_gives_the_same_messages_as_folder_or_file(bags, written, storage):
    assert read(bags[storage]) == read(only_file(bags[storage])) == (written, [])


def test_a_split_bag_is_read_in_time_order_whatever_its_names(tmp_path, written):
    records, folder = list(drive(SECONDS)), tmp_path / "100% #odd? name"
    folder.mkdir()
    parts = {"b_10": records[60:], "b_9": records[:60:2], "b_2": records[1:60:2][::-1]}
    for (name, part), storage in zip(parts.items(), ("sqlite3", "ros1", "mcap"), strict=True):
        shutil.move(only_file(write_bag(tmp_path / name, part, storage)), folder)
    with Bag(folder) as bag:
        times = [message.recorded_ns for message in bag.messages(bag.counts)]
    assert times == sorted(times)
    assert read(folder) == (written, [])


@pytest.mark.parametrize("storage", [name for name in STORAGES if name != "sqlite3-file"])
def test_a_truncated_bag_gives_its_readable_part_and_states_the_loss(
    bags, written, storage, tmp_path
):
    whole = only_file(bags[storage])
    (tmp_path / whole.name).write_bytes(whole.read_bytes()[: whole.stat().st_size * 6 // 10])
    messages, losses = read(tmp_path)
    assert 0.3 < len(messages) / len(written) < 0.7
    assert set(messages) < set(written)
    assert f"{whole.name} is cut short" in losses[0]
    if storage.startswith(("mcap", "sqlite3")):
        shutil.copy(bags[storage] / "metadata.yaml", tmp_path)
        assert f"Of the {len(written)} messages in metadata.yaml" in read(tmp_path)[1][1]


@pytest.fixture(scope="module", params=["mcap", "mcap-storage", "sqlite3", "ros1", "ros1-lz4"])
def small_file(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("small") / "bag"
    return only_file(write_bag(folder, drive(0.1, encoding="jpeg"), request.param))


@settings(max_examples=25)
@given(cut=st.booleans(), damage=st.data())
def test_damage_anywhere_is_survived_or_refused(small_file, cut, damage):
    file, content = small_file.with_name("damaged"), bytearray(small_file.read_bytes())
    place = damage.draw(st.integers(0, len(content) - 1))
    content[place : None if cut else place + 8] = damage.draw(st.binary(min_size=8, max_size=8))
    file.write_bytes(content)
    try:
        with Bag(file, types.DRIVING) as bag:
            frames = list(BagDrive(bag, Wishes()).frames())
    except InputError:
        return
    assert 0 < len(frames) <= 2
    assert all(frame.motion.finite for frame in frames)


@pytest.mark.parametrize("name", ["mcap-storage", "ros1-lz4"])
def test_small_messages_are_read_without_unpacking_the_large_images(name, tmp_path, monkeypatch):
    noise = image(np.random.default_rng(0).integers(0, 256, (600, 600, 3), np.uint8))[1]
    records = [(*r[:3], r[3] | noise) if r[1] == types.RAW_IMAGE else r for r in drive(0.2)]
    path, unpack, sizes = write_bag(tmp_path / "bag", records, name), chunks.unpack, []

    def counted(*arguments):
        sizes.append(len(plain := unpack(*arguments)))
        return plain

    with Bag(path) as bag:
        monkeypatch.setattr(chunks, "unpack", counted)
        odometry = bag.messages(topic for topic in bag.counts if topic.type == types.ODOMETRY)
        assert sum(1 for message in odometry if message.decoded()) == 8
        assert 0 < sum(sizes) < 50_000
    assert read(path) == read(write_bag(tmp_path / "plain", records))


def test_a_missing_part_is_named(bags, tmp_path):
    folder = shutil.copytree(bags["mcap"], tmp_path / "bag")
    metadata = folder / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("- mcap.mcap", "- mcap.mcap\n  - gone.mcap"))
    assert read(folder)[1] == ["gone.mcap is missing."]


def test_a_killed_ros_1_recorder_leaves_a_chunk_without_a_size(tmp_path):
    content = bytearray(write_bag(tmp_path / "whole", drive(0.1), "ros1").read_bytes())
    (start,) = struct.unpack_from("<Q", content, content.index(b"index_pos=") + 10)
    chunk = 13 + 4096
    size_at = chunk + 4 + struct.unpack_from("<I", content, chunk)[0]
    end = size_at + 4 + struct.unpack_from("<I", content, size_at)[0]
    assert end < start
    struct.pack_into("<I", content, size_at, 0)
    (tmp_path / "killed.bag.active").write_bytes(content[:end])
    messages, losses = read(tmp_path / "killed.bag.active")
    assert messages == read(tmp_path / "whole.bag")[0]
    assert "never closed" in losses[0]


def test_a_killed_sqlite_recorder_leaves_messages_in_its_journal(bags, written, tmp_path):
    live = shutil.copytree(bags["sqlite3"], tmp_path / "live")
    database = sqlite3.connect(only_file(live), isolation_level=None)
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, 5, x'00010000')")
    killed = shutil.copytree(live, tmp_path / "killed")
    database.close()
    assert len(read(killed)[0]) == len(written) + 1


@pytest.mark.parametrize(
    ("name", "count", "topic"),
    [
        ("humble_sqlite3_talker", 20, "/topic (std_msgs/msg/String): 10"),
        ("jazzy_mcap_talker", 20, "/topic (std_msgs/msg/String): 10"),
        ("jazzy_mcap_split", 6074, "AAA (std_msgs/msg/String): 804"),
        ("jazzy_mcap_service_events", 10, "/test_service1/_service_event"),
    ],
)
def test_rosbag2s_own_bags_are_refused_with_what_they_hold(shared_data, name, count, topic):
    with Bag(shared_data / "bags" / name) as bag:
        assert sum(1 for _ in bag.messages(bag.counts)) == count
        assert bag.losses() == []
        with pytest.raises(InputError, match=f"no camera.*It holds {count:,} messages") as refusal:
            BagDrive(bag, Wishes())
    assert topic in str(refusal.value)


def test_what_is_no_bag_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("notes")
    for name, cause in (
        ("gone", "does not exist"),
        (".", "holds no"),
        ("notes.txt", "not an MCAP"),
    ):
        with pytest.raises(InputError, match=cause):
            Bag(tmp_path / name)


def test_the_writer_keeps_latching_and_our_own_types_and_overwrites_nothing(tmp_path):
    sent = [("/mine", 5, b"\0\1\0\0\7\0\0\0"), ("/path", 7, b"\0\1\0\0" + bytes(20))]
    with BagWriter(tmp_path / "bag", {"timelynet/msg/Mine": "int32 value"}) as writer:
        writer.write("/mine", "timelynet/msg/Mine", *sent[0][1:])
        writer.write("/path", types.PATH, *sent[1][1:], latched=True)
    with Reader(tmp_path / "bag") as reader:
        assert [(c.topic, time_ns, data) for c, time_ns, data in reader.messages()] == sent
        offers = [c.ext.offered_qos_profiles[0].durability.name for c in reader.connections]
        assert offers == ["VOLATILE", "TRANSIENT_LOCAL"]
        assert "int32 value" in reader.connections[0].msgdef.data
    with pytest.raises(InputError, match="exists already"):
        BagWriter(tmp_path / "bag")
