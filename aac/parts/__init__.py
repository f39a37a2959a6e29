"""The parts that a captioner is made of, and how they are found."""
