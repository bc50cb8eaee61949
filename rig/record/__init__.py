"""From a download in the field to a saved case."""
