"""The ways in which `match_images` seeks matches, from the quickest on."""
