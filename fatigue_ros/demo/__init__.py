"""A synthetic drive, so that the monitor can be tried with no camera and no recording."""
