"""An `ab` of one experiment has the page of a `compare`."""

from ovslab.render.pages.compare import page

__all__ = ["page"]
