"""Blockwise operations on arrays of cells, which are NumPy arrays or lazy Dask arrays.

A NumPy array has its cells flattened into the last axis. A Dask array keeps its grid's shape, and
is flattened chunk by chunk. In both cases, a callback receives NumPy blocks of shape (..., cell).
"""
