"""InterFuser (Shao et al., CoRL 2022): three cameras and a LiDAR in; a path and objects out."""
