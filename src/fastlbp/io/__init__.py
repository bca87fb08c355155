"""Files: images, data sets, archives of arrays, feature tables.

Nothing here imports the rest of fastlbp, and only NumPy is imported before it is needed.
"""
