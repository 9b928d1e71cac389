"""What is wrong in a data set: labels, duplicates and leaks."""
