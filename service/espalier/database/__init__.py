"""SQLite or PostgreSQL, for jobs and decisions."""
