"""What a query's text and a look at the data say about its result."""
