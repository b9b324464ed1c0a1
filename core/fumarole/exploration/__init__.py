"""Indicator layers, and the prospectivity models that are fitted to them."""
