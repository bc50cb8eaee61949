"""Looking inside the running board: gdb, coverage, profiles and waveforms."""
