"""The kinds of stage, each with its key, how it is built and what it costs."""
