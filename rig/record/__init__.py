"""A real download, from a URL or a packet capture, made into a case."""
