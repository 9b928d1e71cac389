"""How alike the classes of an image collection look."""
