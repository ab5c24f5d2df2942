"""The sentences that say under what conditions a figure was measured."""

from timelynet_ros.selection.costs import Costs
from timelynet_ros.selection.deadline import DeadlineRule

EMBEDDED = "These figures come from the embedded simulator, not from CARLA."

_ROAD_SPEED_MPS = 50.0


def deadline_notes(rule: DeadlineRule, costs: Costs, slowdown: float = 1.0) -> list[str]:
    """State the deadline rule, and at which speeds it makes any difference."""
    smallest, largest = (
        slowdown * (ms + costs.overhead_ms) for ms in (costs.smallest_ms, costs.largest_ms)
    )
    low, high = rule.speed_for(largest), rule.speed_for(smallest)
    if high == 0:
        effect = "No subnet fits at any speed."
    elif low == 0:
        effect = f"The largest never fits, and above {high:.1f} m/s none does."
    else:
        effect = (
            f"The largest fits up to {low:.1f} m/s, the choice changes from there, "
            f"and above {high:.1f} m/s none fits."
        ) + " At road speeds, adapting does nothing." * (low > _ROAD_SPEED_MPS)
    return [
        f"Control distance {rule.control_distance_m:.3g} m, "
        f"largest deadline {rule.largest_deadline_ms:.3g} ms.",
        f"Subnets take {smallest:.3g} to {largest:.3g} ms a frame. {effect}",
    ]
