"""Joins a project to the science and the cache. Pages and commands get every number here."""
