"""The SD card, its images and their file systems."""
