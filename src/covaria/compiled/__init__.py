"""The JIT policy and the vector primitives that all kernels share."""
