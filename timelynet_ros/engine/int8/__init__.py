"""From a bundle's FP32 graphs to ones with 8-bit convolutions."""

# Part of the key of all that is cached about INT8. Raise it whenever the graphs would change.
METHOD = "3"

# Every other one of a bundle's samples is left for judging the result.
CALIBRATING, HELD_OUT = slice(0, None, 2), slice(1, None, 2)
