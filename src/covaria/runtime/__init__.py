"""How work runs: tasks, progress, the cache, memory and Dask."""
