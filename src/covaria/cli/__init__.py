"""The covaria command."""
