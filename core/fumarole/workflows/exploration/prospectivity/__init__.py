"""Prospectivity at a project's sites: experiments, their evaluation, saved models and targets."""
