"""Gives Python what definitions.pxd defines. Cython itself exports the enums."""
import numpy as np

cdef Neighbour any_neighbour

NEIGHBOUR = np.asarray(<Neighbour[:1]>&any_neighbour).dtype
LARGEST_FLOAT = largest_float()
WORK_BYTES = {"sorted_rows": SORTED_ROWS_BYTES, "ring_block": RING_BLOCK_BYTES, "rounded_tap": ROUNDED_TAP_BYTES}
STAGE_LIMITS = {"inputs": MOST_INPUTS, "parameters": MOST_PARAMETERS}
