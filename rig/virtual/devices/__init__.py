"""What else is wired to the processor: the serial port, pins and displays."""
