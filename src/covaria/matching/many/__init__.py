"""What matching many images adds to matching two: quick pairs, tracks, and their geometry."""
