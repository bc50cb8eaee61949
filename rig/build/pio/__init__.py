"""Building a project with PlatformIO, in a workspace of the rig's own."""
