"""Sketches, and bugs to plant in them."""
