"""Readers and downloads of earthquake catalogs."""
