"""Parsing and analysing SQL, with no database."""
