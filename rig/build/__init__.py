"""From sources to an image: PlatformIO, sketches and their libraries, ELF and HEX files."""
