"""The audit archive: collecting the doors' journals, verifying them and searching them."""
