"""Searching for failures: exploring, shrinking and sweeping."""
