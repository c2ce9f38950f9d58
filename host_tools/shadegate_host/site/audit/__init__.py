"""Watching doors, and collecting, verifying and exporting their journals."""
