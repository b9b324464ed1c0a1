"""Charts, text and export files of scenarios."""
