"""The parts of `qyard import`. docs/moving-in.md is its manual."""
