"""Work on many images."""
