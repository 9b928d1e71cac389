"""Reading images, their scale space, and sampling patches from it."""
