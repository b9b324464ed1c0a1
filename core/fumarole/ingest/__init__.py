"""Bring a user's files into a project: receive them, tell what they are, and ask what is open."""
