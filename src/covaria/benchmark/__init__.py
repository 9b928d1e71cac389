"""The Oxford and HPatches evaluation protocols."""
