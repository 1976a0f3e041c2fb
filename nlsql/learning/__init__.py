"""Profiling a database for its knowledge folder."""
