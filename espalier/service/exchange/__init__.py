"""Models as other programs write and read them: one file for each format."""
