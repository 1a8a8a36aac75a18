"""Why a row got its answer."""
