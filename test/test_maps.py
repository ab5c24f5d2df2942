"""OpenDRIVE maps and leaderboard route files."""

import math
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.special import fresnel

from timelynet_ros.driving.manoeuvres import Turn, read_itinerary
from timelynet_ros.errors import InputError
from timelynet_ros.sim.plan_view import reference_line
from timelynet_ros.sim.scenery import Scenery, Surface
from timelynet_ros.sim.town import generate_town, load_town
from timelynet_ros.sim.trips import Trips

LANE = """<lane id="{}" type="driving"><link><successor id="{}"/></link>
<width sOffset="0" a="3.5" b="0" c="0" d="0"/>
<roadMark sOffset="0" type="broken" laneChange="{}"/></lane>"""


def road(name=1, x=0, y=0, heading=0, z=0, rule="RHT", change="both"):
    """200 m of two lanes one way, in two sections."""
    lanes = f"<right>{LANE.format(-1, -1, change)}{LANE.format(-2, -2, 'none')}</right>"
    return f"""<road id="{name}" length="200" junction="-1" rule="{rule}"><planView>
<geometry s="0" x="{x}" y="{y}" hdg="{heading}" length="200"><line/></geometry></planView>
<elevationProfile><elevation s="0" a="{z}" b="0" c="0" d="0"/></elevationProfile>
<lanes><laneSection s="0">{lanes}</laneSection>
<laneSection s="80">{lanes}</laneSection></lanes></road>"""


def route(*waypoints, town="Tiny"):
    points = "".join(f'<waypoint x="{x}" y="{y}" z="0" yaw="{yaw}"/>' for x, y, yaw in waypoints)
    return (
        f'<route id="7" town="{town}"><weather sun_altitude_angle="-80">{points}</weather></route>'
    )


@pytest.fixture
def trips(tmp_path):
    def make(roads, routes, save=str.encode):
        head = '<?xml version="1.0" encoding="UTF-8"?>\n'
        (tmp_path / "Tiny.xodr").write_bytes(save(f"{head}<OpenDRIVE>{roads}</OpenDRIVE>"))
        (tmp_path / "routes.xml").write_bytes(save(f"{head}<routes>{routes}</routes>"))
        return Trips(0, tmp_path / "Tiny.xodr", tmp_path / "routes.xml")

    return make


ACROSS = route((5, 1.75, 0), (195, 5.25, 360))  # CARLA's y points to the right of this road.


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: ("\n" + text).encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("UTF-8", "UTF-16").encode("utf-16"),
    ],
)
def test_a_route_crosses_sections_and_changes_lane(trips, save):
    trip = trips(road(), ACROSS, save)[0]
    assert trip.course.path.points[[0, -1]] == pytest.approx(
        np.array([(5, -1.75), (195, -5.25)]), abs=0.5
    )
    assert [change.turn for change in read_itinerary(trip.course.path).changes] == [
        Turn.CHANGE_RIGHT
    ]
    assert trip.weather.sun_altitude_angle == -80


def test_left_hand_traffic_runs_the_other_way(trips):
    path = trips(road(rule="LHT"), route((190, 1.75, 180), (10, 1.75, -180)))[0].course.path
    assert path.length == pytest.approx(180, abs=1)


def test_the_routes_of_other_towns_are_left_out(trips):
    assert trips(road(), ACROSS + route((0, 0, 0), (9, 9, 0), town="Other") + ACROSS).available == 2


def test_a_waypoint_just_inside_a_junction_causes_no_detour():
    router = generate_town(2).router
    path, _, in_junction = router.wander(400, np.random.default_rng(0))
    entries = path.s[1:][np.diff(in_junction.astype(int)) > 0]
    assert len(entries) > 1
    course = router.route([path.pose_at(s) for s in (0, *(entries + 1.5), path.length)])
    assert course.path.length == pytest.approx(path.length, abs=10)


def test_a_waypoint_that_leaves_no_room_to_change_lane_is_passed_late(trips):
    path = trips(road(), route((100, 1.75, 0), (104, 5.25, 0)))[0].course.path
    x, y = path.points[-1]
    assert 104 < x <= 104 + 25
    assert y == pytest.approx(-5.25)


def test_town04_has_a_long_way_round_only_where_the_map_demands_it(shared_data):
    trips = Trips(0, shared_data / "maps/Town04.xodr", shared_data / "routes/routes_town04.xml")
    assert trips[273].course.path.length < 200  # It ends three lanes over, just after a junction.
    assert trips[203].course.path.length > 1900  # It starts past the exit that it ends on.
    assert trips[234].course.path.length < 500  # It ends 3.1 m beside a lane.


def test_a_bridge_is_not_drawn_as_a_crossing(trips):
    def across(z):
        trip = trips(road() + road(2, 100, -100, math.pi / 2, z), ACROSS)[0]
        stretch = np.column_stack([trip.course.path.points, trip.course.heights])
        return Scenery(trip.town.roads, stretch, np.random.default_rng(0)).surface(
            np.array([(102, 30)])
        )

    assert (across(0), across(8)) == (Surface.ASPHALT, Surface.GRASS)


@pytest.mark.parametrize(
    ("roads", "routes", "message"),
    [
        (road(change="none"), ACROSS, "route 7: no lane leads from waypoint 1"),
        (road(change="increase"), ACROSS, "route 7: no lane leads"),
        (road(), route((5, 30, 0), (90, 2, 0)), "waypoint 1 is 24.8 m from"),
        (road(), route((5, 2, 180), (90, 2, 0)), "no lane runs"),
        (road(), route((5, 2, 0)), "two waypoints"),
        (road(), route(("5,5", 2, 0), (90, 2, 0)), 'x="5,5"'),
        (road(), route(town="A") + route(town="B"), "Name the map after one of A, B"),
        (road(), "", "no <route>"),
        (road(), "<route>", "not well-formed"),
        (road(x="nan"), ACROSS, 'road 1: <geometry x="nan">'),
        (road().replace("<line/>", ""), ACROSS, "road 1: <geometry> holds no line"),
        (road().replace('h="200" j', 'h="1e12" j'), ACROSS, "limit"),
        (road().replace('a="3.5"', 'a="1e300"'), ACROSS, "road 1: it reaches"),
        ("", ACROSS, "no driving lane"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(trips, roads, routes, message):
    with pytest.raises(InputError, match=message):
        trips(roads, routes)[0]


def test_each_kind_of_geometry_follows_its_definition():
    def ends_at(shape, length_m):
        geometry = f'<geometry s="0" x="0" y="0" hdg="0" length="{length_m}">{shape}</geometry>'
        element = fromstring(f"<road><planView>{geometry}</planView></road>")
        points, headings = reference_line(element, np.array([0.0, length_m]))
        return (*points[-1], headings[-1])

    scale = math.sqrt(math.pi * 50 / 0.04)
    across, ahead = np.array(fresnel(50 / scale)) * scale
    spiral = ends_at('<spiral curvStart="0" curvEnd="0.04"/>', 50)
    assert spiral == pytest.approx((ahead, across, 1.0), abs=1e-3)
    assert ends_at('<arc curvature="0.1"/>', 5 * math.pi) == pytest.approx((10, 10, math.pi / 2))
    parabola, length_m = (10, 5, math.pi / 4), 5 * (math.sqrt(2) + math.asinh(1))
    assert ends_at('<poly3 a="0" b="0" c="0.05" d="0"/>', length_m) == pytest.approx(
        parabola, abs=1e-3
    )
    curve = '<paramPoly3 aU="0" bU="10" cU="0" dU="0" aV="0" bV="0" cV="5" dV="0"/>'
    assert ends_at(curve, length_m) == pytest.approx(parabola, abs=1e-3)


@pytest.mark.parametrize("name", ["town04", "town06"])
def test_leaderboard_routes_stay_on_the_road(shared_data, name):
    trips = Trips(
        0, shared_data / f"maps/{name.title()}.xodr", shared_data / f"routes/routes_{name}.xml"
    )
    for index in range(8):
        trip = trips[index]
        line = read_itinerary(trip.course.path).line
        centres = np.concatenate(
            [lane.centre[:, :2] for lane in trip.town.roads.lanes if lane.driven]
        )
        assert KDTree(centres).query(line.points)[0].max() < 2.2
        assert np.abs(line.curvature).max() < 0.35


@pytest.mark.parametrize("name", ["Town04", "Town05", "Town06"])
def test_lanes_and_links_agree_with_carlas_own_reader(shared_data, name):
    carla = pytest.importorskip("carla")
    path = shared_data / f"maps/{name}.xodr"
    theirs = carla.Map(name, path.read_text())
    lanes = [lane for lane in load_town(path).roads.lanes if lane.driven]

    def place(waypoint):
        location = waypoint.transform.location
        return location.x, -location.y, location.z

    ours = KDTree(np.concatenate([lane.centre for lane in lanes]))
    assert ours.query([place(w) for w in theirs.generate_waypoints(2.0)])[0].max() < 0.35
    links = [(*lane.centre[0], *onward.centre[0]) for lane in lanes for onward in lane.successors]
    gaps = KDTree(links).query([(*place(a), *place(b)) for a, b in theirs.get_topology()])[0]
    assert np.mean(gaps < 0.1) > 0.99
