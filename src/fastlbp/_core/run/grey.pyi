import numpy as np
from numpy.typing import NDArray

def bytes_to_grey(colours: NDArray[np.uint8], weights: tuple[int, int, int]) -> NDArray[np.uint8]: ...
