"""Packing a study for publication, checking an archive, and taking in other people's recordings."""
