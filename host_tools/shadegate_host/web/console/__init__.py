"""The web console: a photo check, a burst lit by the screen, and the virtual door."""
