"""What the text of a query says about its result."""
