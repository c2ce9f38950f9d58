"""What the door drives: the lock, with its switches and feedback."""
