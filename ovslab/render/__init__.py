"""Turns saved results into text and pages. It measures nothing."""
