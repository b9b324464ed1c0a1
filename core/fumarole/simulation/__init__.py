"""Simulated fields and sites with known ground truth. No equation is shared with the forecast.

The order of the random draws determines the demo's files: reordering them changes its results.
"""
