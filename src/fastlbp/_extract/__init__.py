"""From images to maps and features: batches, windows, regions, files and the cluster."""
