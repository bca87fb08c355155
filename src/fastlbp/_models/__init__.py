"""Classifiers over feature vectors, rejection, segmentation and model files."""
