"""Each kind of firmware has a driver, which turns a case into a `Run`."""
