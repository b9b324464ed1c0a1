"""The default forecast: Bayesian model averaging of Gaussian processes (kriging) in time."""
