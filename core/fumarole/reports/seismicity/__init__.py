"""Charts, text and export files of seismicity results."""
