"""The door's state, and a pure step from events to actions: no I/O, locks or threads."""
