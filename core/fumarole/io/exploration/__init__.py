"""Readers of imagery, spectra, surveys and reservoir models."""
