"""A study's results, and the statistics that compare its arms."""
