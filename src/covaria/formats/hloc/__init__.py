"""hloc's HDF5 files of features and matches."""
