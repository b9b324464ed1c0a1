"""A project's exploration sites: read their files, compute their layers and cache the results."""
