"""A module for each kind of result; see `ovslab.render.html`."""
