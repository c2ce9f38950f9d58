"""Error rates of the door's own liveness code."""
