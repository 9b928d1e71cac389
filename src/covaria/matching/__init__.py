"""Nearest neighbours, association counts and geometric verification."""
