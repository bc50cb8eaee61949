"""From sources to an image: sketches, their libraries, PlatformIO projects, ELF and HEX files."""
