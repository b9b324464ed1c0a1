"""Ground motion: referencing, velocity, forecasts and backtests, as functions of arrays.

Unless a docstring says otherwise, `values` has shape (date, cell) with NaN for a missing
measurement, `times` holds `datetime64` dates, and `years` counts from the first date.
"""
