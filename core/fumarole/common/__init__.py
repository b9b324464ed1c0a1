"""Arrays, geometry, units and errors that every other package uses."""
