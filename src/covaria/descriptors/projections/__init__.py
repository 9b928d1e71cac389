"""PCA bases and whitenings, and the descriptors that end in one."""
