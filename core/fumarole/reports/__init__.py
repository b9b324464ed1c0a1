"""Results as the words and files that pages and commands hand over."""
