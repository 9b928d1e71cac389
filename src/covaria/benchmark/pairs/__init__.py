"""Scenes with known cameras, and hard pairs with marked points: how well a matcher does."""
