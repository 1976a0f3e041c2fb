"""What the user has written down about their data, and which of it bears on a question."""
