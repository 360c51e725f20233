"""Summaries, verdicts and the search's posterior. Pure: no files, no network."""
