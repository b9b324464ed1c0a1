"""Readers of raster and vector files."""
