"""Reading a table of people, as HR saves it, into typed rows."""
