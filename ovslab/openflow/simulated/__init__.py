"""Light stand-ins for switches, to put load on a controller or to take its load."""
