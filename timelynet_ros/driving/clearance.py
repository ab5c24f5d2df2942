"""Whether a bundle may drive on what its sensors show."""

import itertools
import math
from collections.abc import Mapping

from timelynet_ros.driving.view import View, first_mismatch
from timelynet_ros.engine.bundle import Bundle
from timelynet_ros.sensors import Lens

# Calibrating one camera again moves its figures by less than these.
_SAME_SHARE, _SAME_COEFFICIENT = 0.02, 0.05


def why_barred(
    bundle: Bundle, views: Mapping[str, View], lens: Lens | None, on_vehicle: bool
) -> str:
    """An empty string if it may. `lens` is the first camera's."""
    trained_on = bundle.manifest.trained_on
    if trained_on is None:
        return "the model is untrained"
    if mismatch := first_mismatch(views):
        return mismatch
    if on_vehicle and (unrecorded := unrecorded_sensors(bundle)):
        return unrecorded
    if on_vehicle and not (trained_on.lens and lens and _same(trained_on.lens, lens)):
        return (
            "the model was not trained on this camera's recordings "
            "(see `timelynet collect --from-bag`)"
        )
    return ""


def unrecorded_sensors(bundle: Bundle) -> str:
    """A bundle records one real lens. Nothing shows that a car's other sensors are the model's."""
    _, *others = bundle.manifest.architecture.sensors
    if not others:
        return ""
    return (
        f"the model records no real calibration or mounting for {', '.join(others)}, "
        "so on a vehicle it runs in shadow mode only"
    )


def _same(ours: Lens, theirs: Lens) -> bool:
    """At any resolution."""
    coefficients = itertools.zip_longest(ours.distortion, theirs.distortion, fillvalue=0.0)
    return (
        (ours.distortion_model == theirs.distortion_model or not ours.distortion)
        and all(abs(a - b) <= _SAME_COEFFICIENT for a, b in coefficients)
        and all(
            math.isclose(a, b, rel_tol=_SAME_SHARE)
            for a, b in zip(_shape(ours), _shape(theirs), strict=True)
        )
    )


def _shape(lens: Lens) -> list[float]:
    return [value / lens.width for value in (lens.height, lens.fx, lens.fy, lens.cx, lens.cy)]
