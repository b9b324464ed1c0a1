"""Readers of operations reports and well tables."""
