"""Reading a photograph and finding the face in it, for the site and the lab alike."""
