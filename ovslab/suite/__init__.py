"""Loads and checks experiments and suites, which all commands take."""
