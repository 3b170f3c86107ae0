"""Studies that the command line runs: many attempts, summed up in tables and plots."""
