"""Files that fastlbp writes: features, class maps, and the archives that hold models."""
