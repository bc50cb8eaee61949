"""Expectations, the verdict on one download, its explanation and its replay."""
