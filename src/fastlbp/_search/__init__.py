"""Distances between feature vectors, and the nearest of a gallery."""
