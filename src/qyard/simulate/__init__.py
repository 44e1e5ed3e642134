"""Replays a workload through the real rules and scheduler on a virtual clock. docs/simulate.md is the guide."""
