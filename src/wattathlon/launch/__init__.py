"""Getting recordings: by launching benchmarks, or by importing logs."""
