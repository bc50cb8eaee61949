"""Measurements of the firmware and of the rig. docs/benchmarks.md gives the method."""
