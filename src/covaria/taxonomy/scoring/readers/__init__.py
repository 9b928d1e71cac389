"""What the columns and entries in files of predictions mean."""
