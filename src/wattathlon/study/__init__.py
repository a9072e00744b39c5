"""Study and platform files: their schema, their checks, and the runs that they ask for."""
