"""Ways through a map, drawn as CARLA's planner draws them: a lane change is a short jump."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from timelynet_ros.errors import InputError
from timelynet_ros.geometry import Array, Polyline, Pose, arc_lengths, direction
from timelynet_ros.sim.roads import SAMPLE_M, RoadMap

_JUMP_M = 5.0
# Plain road before and after a lane change's start, and its price in metres of detour.
_CHANGES = ((12.0, 30.0, 10.0), (5.0, 16.0, 30.0), (2.0, 7.0, 90.0))
_DELAY_PRICE = 0.02  # For each metre that a lane change is put off.
_MAX_SNAP_M = 3.5  # A lane's width.
# CARLA's planner needs no room for a lane change, so its files have waypoints that a car cannot
# reach in time. Their lane may be joined this much later, if that saves a detour of this length.
_LATE_M, _LATE_PRICE = 25.0, 300.0
_TIE_M = 0.4  # In a junction several lanes pass through one point.
_WANDER_CHANGE_CHANCE = 0.012  # At each place where one could start.
_NARROWEST_START_M = 2.5


class Course(NamedTuple):
    """A way through the map along lane centres."""

    path: Polyline
    heights: Array  # At each of the path's points.
    in_junction: Array  # Likewise.


class Router:
    """A graph whose nodes are the samples of every driven lane, and one more that means none."""

    def __init__(self, roads: RoadMap) -> None:
        lanes = [lane for lane in roads.lanes if lane.driven]
        counts = [len(lane.centre) for lane in lanes]
        first = dict(zip(lanes, np.cumsum([0, *counts[:-1]]).tolist(), strict=True))
        self._points = np.concatenate([lane.centre for lane in lanes])
        self._tangents = np.concatenate([np.gradient(lane.centre[:, :2], axis=0) for lane in lanes])
        self._in_junction = np.repeat([lane.in_junction for lane in lanes], counts)
        self._wide = np.concatenate([lane.width for lane in lanes]) > _NARROWEST_START_M
        self._none = none = len(self._points)

        self._forks: dict[int, list[int]] = {}
        self._next = np.minimum(np.arange(none + 1) + 1, none)
        self._beside = np.full((2, none + 1), none)
        for lane, count in zip(lanes, counts, strict=True):
            last, onward = first[lane] + count - 1, [first[other] for other in lane.successors]
            self._next[last] = onward[0] if len(onward) == 1 else none
            if len(onward) > 1:
                self._forks[last] = onward
            for side, (other, allowed) in zip(self._beside, lane.neighbours, strict=False):
                samples = np.flatnonzero(allowed)
                side[first[lane] + samples] = first[other] + samples
        self._changes = np.concatenate([self._lane_changes(*kind) for kind in _CHANGES])

    def route(self, waypoints: Sequence[Pose]) -> Course:
        """The shortest way through each waypoint in turn."""
        stops = [self._snap(point, number) for number, point in enumerate(waypoints, start=1)]
        # Only later legs tell which of a junction's lanes a waypoint means, so all are kept.
        reached, spent, searches = stops[0], np.zeros(len(stops[0])), []
        for number, stop in enumerate(stops[1:], start=1):
            cost, previous = self._search(reached, spent)
            late = self._just_after(stop)
            reached, spent = np.append(stop, late), np.append(cost[stop], cost[late] + _LATE_PRICE)
            if not np.isfinite(spent).any():
                raise InputError(f"no lane leads from waypoint {number} to the next.")
            searches.append(previous)
        backwards = [int(reached[np.argmin(spent)])]
        for previous in reversed(searches):
            while (before := int(previous[backwards[-1]])) != self._none:
                backwards += [*self._between(before, backwards[-1])[::-1], before]
        return self._course(backwards[::-1])

    def wander(self, length_m: float, rng: np.random.Generator) -> Course:
        """Start outside a junction, and turn and change lanes at random. It may end early."""
        roomy = self._changes[self._changes[:, -1] == _CHANGES[0][-1]]
        usable = roomy if rng.random() < 0.7 else self._changes[self._changes[:, -1] < 50]
        order = rng.permutation(len(usable))
        changes = dict(zip(usable[order, 0].tolist(), order.tolist(), strict=True))
        nodes = [int(rng.choice(np.flatnonzero(~self._in_junction & self._wide)))]
        following, points = self._next.tolist(), self._points[:, :2]
        while (lacking_m := length_m - arc_lengths(points[nodes])[-1]) > 0:
            wanted = len(nodes) + int(lacking_m / SAMPLE_M) + 1
            while len(nodes) < wanted:
                here = nodes[-1]
                if here in changes and rng.random() < _WANDER_CHANGE_CHANCE:
                    nodes += self._through(usable[changes[here]])
                elif here in self._forks:
                    nodes.append(int(rng.choice(self._forks[here])))
                elif following[here] != self._none:
                    nodes.append(following[here])
                else:
                    return self._course(nodes) if len(nodes) > 2 else self.wander(length_m, rng)
        return self._course(nodes)

    def _lane_changes(self, before_m: float, after_m: float, price: float) -> Array:
        """Rows of the first node, where the jump leaves and lands, the last node and the price."""
        plain = np.where(np.append(self._in_junction, True)[self._next], self._none, self._next)
        onward = self._next if price == _CHANGES[-1][-1] else plain

        def ahead(nodes: Array, metres: float) -> Array:
            for _ in range(round(metres / SAMPLE_M)):
                nodes = onward[nodes]
            return nodes

        starts = np.arange(0, self._none, 2)
        leaves, rows = ahead(starts, before_m), []
        for side in self._beside:
            kept = side[leaves] != self._none
            lands = ahead(side[leaves[kept]], _JUMP_M)
            ends = ahead(lands, after_m - _JUMP_M)
            row = [starts[kept], leaves[kept], lands, ends, np.full(len(ends), int(price))]
            rows.append(np.column_stack(row)[np.append(self._wide, False)[ends]])
        return np.concatenate(rows)

    def _through(self, change: Array) -> list[int]:
        """A lane change's nodes, after its first."""
        start, leaves, lands, end, _ = change.tolist()
        nodes = [start]
        while nodes[-1] != leaves:
            nodes.append(int(self._next[nodes[-1]]))
        nodes.append(lands)
        while nodes[-1] != end:
            nodes.append(int(self._next[nodes[-1]]))
        return nodes[1:]

    def _snap(self, waypoint: Pose, number: int) -> Array:
        """The nodes at a waypoint. Route files give no height, so a bridge is told by heading."""
        gap_m = np.hypot(*(self._points[:, :2] - waypoint[:2]).T)
        if np.isfinite(waypoint.yaw):
            along = self._tangents @ direction(waypoint.yaw)
            gap_m[along <= 0.5 * np.hypot(*self._tangents.T)] = np.inf
        if (nearest_m := gap_m.min()) == np.inf:
            raise InputError(f"no lane runs the way that waypoint {number} faces.")
        if nearest_m > _MAX_SNAP_M:
            raise InputError(
                f"waypoint {number} is {nearest_m:.1f} m from the nearest lane that runs its way. "
                "Give the map that the route was made for."
            )
        return np.flatnonzero(gap_m <= nearest_m + _TIE_M)

    def _just_after(self, stop: Array) -> Array:
        steps = [stop]
        for _ in range(round(_LATE_M / SAMPLE_M)):
            steps.append(self._next[steps[-1]])
        return np.setdiff1d(steps, [*stop, self._none])

    def _search(self, sources: Array, spent: Array) -> tuple[Array, Array]:
        """Each node's cost and predecessor, from sources that have cost `spent` to reach."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        starts, ends, lengths = self._edges
        sources, spent = sources[np.isfinite(spent)], spent[np.isfinite(spent)]
        # The node that means none stands in as the common origin.
        edges = np.append(np.full(len(sources), self._none), starts), np.append(sources, ends)
        prices = np.append(spent - spent.min(), lengths) + 1e-6
        changes = self._distinct_changes
        surcharge = prices[len(prices) - len(changes) :]
        surcharge += changes[:, -1]
        for _ in range(2):  # The first pass tells how far along the way each change would be.
            graph = csr_array((prices, tuple(np.array(edges, np.int32))), (self._none + 1,) * 2)
            cost, previous = dijkstra(graph, indices=self._none, return_predecessors=True)
            surcharge += _DELAY_PRICE * np.minimum(cost[changes[:, 0]], 1e3)
        return cost, previous

    @cached_property
    def _distinct_changes(self) -> Array:
        return self._changes[np.unique(self._changes[:, [0, 3]], axis=0, return_index=True)[1]]

    @cached_property
    def _edges(self) -> tuple[Array, Array, Array]:
        """Starts, ends and lengths, with the lane changes last."""
        plain = np.flatnonzero(self._next[:-1] != self._none)
        forks = np.array([(a, b) for a, bs in self._forks.items() for b in bs], int).reshape(-1, 2)
        starts = np.concatenate([plain, forks[:, 0], self._distinct_changes[:, 0]])
        ends = np.concatenate([self._next[plain], forks[:, 1], self._distinct_changes[:, 3]])
        return starts, ends, np.linalg.norm(self._points[starts] - self._points[ends], axis=1)

    def _between(self, start: int, end: int) -> list[int]:
        """The nodes inside an edge, which only a lane change has."""
        if self._next[start] == end or end in self._forks.get(start, ()):
            return []
        changes = self._distinct_changes
        return self._through(changes[(changes[:, 0] == start) & (changes[:, 3] == end)][0])[:-1]

    def _course(self, nodes: list[int]) -> Course:
        points = self._points[nodes]
        path, along = Polyline(points), arc_lengths(points[:, :2])
        crossing = np.interp(path.s, along, self._in_junction[nodes]) > 0.5
        return Course(path, np.interp(path.s, along, points[:, 2]), crossing)
