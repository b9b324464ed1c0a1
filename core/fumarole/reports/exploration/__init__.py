"""Charts, text and export files of exploration results."""
