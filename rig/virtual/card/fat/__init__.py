"""A card image's FAT volume, read as a PC reads it. Tools would take a process for each look."""
