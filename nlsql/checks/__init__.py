"""Finding mistakes in a query that runs, and repairing one that does not."""
