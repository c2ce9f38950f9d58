"""Enrolling and changing people: from a table, by hand, and at a door."""
