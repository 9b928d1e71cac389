"""Find the images that show the same thing."""
