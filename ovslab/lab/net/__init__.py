"""A lab's hosts and links: their names, shaping, delay and captures."""
