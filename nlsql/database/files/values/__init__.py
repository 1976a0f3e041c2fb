"""Reads a column of text as numbers, dates or durations, and gives DuckDB the SQL for it."""
