"""The maps, color scales and chart styles that all subjects share."""
