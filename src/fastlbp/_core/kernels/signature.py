"""What a kernel takes and gives, so that a stage that misuses it is an error and not a wrong result."""

from collections.abc import Mapping, Sequence

from fastlbp._core.kernels.definitions import STAGE_LIMITS, PlaneType


class Signature:
    """One entry of the table in kernel_set.pyx.

    Parameters
    ----------
    address : int
        Of the kernel's function.
    inputs : mapping
        For each plane that it reads, in order: a name, and the type or types that the plane may have.
    output : PlaneType, optional
        Of the plane that it writes. A sink, which adds to totals or writes a map, has none.
    parameters : mapping, optional
        Its struct of parameters, read from memory that holds the numbers 0, 1, 2, ... Cython turns the struct
        into a dict, which gives the fields' names, and their values show that each field is one int64.
    reads_ring : bool
        It is called by the ring that is its first input, with each block of samples.
    """

    def __init__(
        self,
        address: int,
        inputs: Mapping[str, PlaneType | Sequence[PlaneType]],
        output: PlaneType | None = None,
        parameters: Mapping[str, int] | None = None,
        reads_ring: bool = False,
    ) -> None:
        self.address, self.output, self.reads_ring = address, output, reads_ring
        self.inputs = {name: (types,) if isinstance(types, int) else types for name, types in inputs.items()}
        self.parameters = list(parameters or {})
        if parameters and list(parameters.values()) != list(range(len(parameters))):
            raise TypeError(f"each field of a kernel's parameters must be an int64_t: {self.parameters}")
        if len(self.inputs) > STAGE_LIMITS["inputs"] or len(self.parameters) > STAGE_LIMITS["parameters"]:
            raise TypeError(f"a stage holds at most {STAGE_LIMITS}; raise the limits in definitions.pxd")

    def check(
        self, kernel: str, inputs: Sequence[PlaneType], parameters: Mapping[str, int]
    ) -> tuple[int, ...]:
        """Refuse inputs and parameters that do not fit. Returns the parameters in the order of the struct."""
        if len(inputs) != len(self.inputs):
            raise TypeError(f"{kernel} reads the planes {list(self.inputs)}, got {len(inputs)} planes")
        for given, (name, allowed) in zip(inputs, self.inputs.items(), strict=True):
            if given not in allowed:
                wanted = " or ".join(one.name for one in allowed)
                raise TypeError(f"{kernel} needs its {name} to be {wanted}, got {given.name}")
        if set(parameters) != set(self.parameters):
            raise TypeError(f"{kernel} takes the parameters {self.parameters}, got {list(parameters)}")
        return tuple(int(parameters[name]) for name in self.parameters)
