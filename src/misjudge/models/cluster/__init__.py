"""Local and Python judges on a Ray cluster."""
