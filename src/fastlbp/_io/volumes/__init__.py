"""Volumes and videos in files: arrays, TIFF stacks, medical formats and video."""
