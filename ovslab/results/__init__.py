"""What we store, and readers for what other tools store."""
