"""The probability level of every range that Fumarole reports by default."""

INTERVAL_LEVEL = 0.9
# The level as pages, charts and reports write it: "90%".
INTERVAL_LABEL = f"{INTERVAL_LEVEL:.0%}"
