"""Mending a query in code. Sending a small model its error back mends nothing."""
