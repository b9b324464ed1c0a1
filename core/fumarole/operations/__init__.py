"""Wells, reporting periods and driver series; their projection into the future."""
