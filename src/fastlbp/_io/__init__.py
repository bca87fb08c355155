"""Files: images, data sets and output. Nothing but NumPy is imported before it is needed."""
