"""Energy by run, phase and subsystem."""
