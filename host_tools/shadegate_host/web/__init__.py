"""Pages and their APIs."""
