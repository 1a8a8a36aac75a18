"""Espalier's server. Nothing in this package is public: use HTTP or the `espalier` command."""
