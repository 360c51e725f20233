"""Where a ping's time went, and which signals are false."""
