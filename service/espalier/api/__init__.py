"""HTTP: the gate, and what the routes share."""
