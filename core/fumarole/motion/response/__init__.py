"""Bayesian transfer-function model of the ground's response to drivers, such as injection."""
