"""What depends on the machine: its threads, and which kernels it can run."""
