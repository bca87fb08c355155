"""Lists of image files, and their labels."""
