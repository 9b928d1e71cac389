"""From a verified database to 3D models, and to the folder that other tools read."""
