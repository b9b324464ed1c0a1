"""Indicator layers on a site's grid: temperature, faults, minerals and training labels."""

from typing import Literal, get_args

# Defined here so that the project settings can import them without importing the numerical code.
Detector = Literal["ACE", "CEM", "MF", "OSP", "SAM", "MTMF", "TCIMF", "MTTCIMF"]
DETECTORS: tuple[Detector, ...] = get_args(Detector)
