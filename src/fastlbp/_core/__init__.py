"""The engine: plans of stages, the driver that runs them over tiles, and the kernels."""
