"""Runs a function in namespaces of its own, and starts, watches and ends its programs."""
