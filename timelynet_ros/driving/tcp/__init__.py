"""TCP (Wu et al., NeurIPS 2022): one camera, the speed and a target in; timed waypoints out."""
