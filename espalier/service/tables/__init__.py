"""From bytes and JSON rows to the numbers that the engine reads."""
