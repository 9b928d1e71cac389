"""Safe writing, walking folders, and the one table reader."""
