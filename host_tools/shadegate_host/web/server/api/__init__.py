"""The JSON API. The pages are its clients, so nothing is written for them alone."""
