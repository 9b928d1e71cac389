"""COLMAP's database, in the schema of any version since 3.8."""
