"""Every check of an argument, an image, a mask or a batch, once."""
