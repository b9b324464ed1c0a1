"""Charts, text and export files of motion results."""
