from typing import Any

from numpy.typing import NDArray

def copy_volume(source: NDArray[Any], target: NDArray[Any], threads: int) -> None: ...
