"""What a study asks: its file, its options, and the settings of each cell."""
