"""From an experiment and a build to trials, runs and sweeps."""
