"""From recordings to traces: readings interpreted once, and stored as NetCDF."""
