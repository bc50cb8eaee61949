"""Coverage-guided testing of a firmware image on virtual boards."""
