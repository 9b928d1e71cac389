"""The stages of matching a store's images: choosing pairs, and refining their tracks."""
