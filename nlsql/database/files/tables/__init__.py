"""Stores rows of text in DuckDB as typed tables, and reports how they were read."""
