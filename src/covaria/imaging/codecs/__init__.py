"""One module for each family of image files. `imaging.decoding` chooses among them."""
