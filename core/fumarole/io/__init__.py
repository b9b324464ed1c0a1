"""Files in, labelled arrays and frames out; and the writers of results."""
