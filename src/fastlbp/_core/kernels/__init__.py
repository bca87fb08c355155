"""Leaf loops, compiled once for each depth of pixel and each instruction set."""
