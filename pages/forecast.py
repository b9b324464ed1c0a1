"""Forecast maps, the history and fan chart of any cell, and the backtest."""

from pages.parts.common.widgets import show_tabs
from pages.parts.motion.backtest import show_backtest
from pages.parts.motion.choices import open_motion_page
from pages.parts.motion.forecast import show_forecast

page_state = open_motion_page()
show_tabs({"Forecast": show_forecast, "Backtest": show_backtest}, "tab", page_state)
