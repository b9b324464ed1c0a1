"""Scenarios of a project: their definition, storage and results."""
