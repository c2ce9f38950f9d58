"""The site's server: its pages, its API and the work that it always does."""
