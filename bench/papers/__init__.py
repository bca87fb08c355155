"""The experiments of Guo et al. (2010) and Hafiane et al. (2008), run with fastlbp's public API."""
