"""What the surroundings of a match say about it: its neighbours, and its pixels."""
