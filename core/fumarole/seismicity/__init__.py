"""Earthquakes against operations: counts, coverage, correlation and a rate model."""
