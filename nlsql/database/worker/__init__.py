"""The process that touches the database, and the parent's end of it."""
