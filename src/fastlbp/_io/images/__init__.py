"""Image files as arrays, whole or piece by piece."""
