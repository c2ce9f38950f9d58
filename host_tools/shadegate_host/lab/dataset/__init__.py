"""A site's own recordings: `live/<person>/...` and `<attack name>/<person>/...`."""
