"""Running programs over images: stacks, passes, tiles and the driver."""
