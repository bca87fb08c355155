"""Leaf loops, compiled once for each pixel_type of pixel and each instruction set."""
