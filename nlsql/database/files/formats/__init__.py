"""Detects a file's format, and turns its contents into tables or rows of text."""
