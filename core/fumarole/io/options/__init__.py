"""What a user can state where a file is ambiguous, with one model for each kind of file.

A field of these models is at once a key of the project file, a command-line option, a question on
the Data page and a keyword of the reader. Its `OptionText` gives the text for each.
"""
