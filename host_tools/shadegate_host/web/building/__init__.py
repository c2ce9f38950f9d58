"""A demonstration: the server, a broker, two virtual doors and made-up staff."""
