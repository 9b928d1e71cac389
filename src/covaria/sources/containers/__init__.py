"""Files and objects that hold many images, and give them out one at a time."""
