"""Servers, a scripted model and ways to run nlsql, for the tests and the benchmarks."""
