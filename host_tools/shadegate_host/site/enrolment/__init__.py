"""From a table and photos to people in a roster."""
