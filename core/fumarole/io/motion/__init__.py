"""Readers of ground motion: InSAR and GNSS."""
