"""The console's page, served as it is."""
