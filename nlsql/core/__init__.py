"""The data types and helpers that every other package uses."""
