"""From the similarities of images to figures about classes."""
