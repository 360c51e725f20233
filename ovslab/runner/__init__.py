"""Runs trials: alone, in pairs, or as a run. The schedule says which labs are up together."""
