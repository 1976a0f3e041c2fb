"""One query across databases, data files and earlier results, in a private DuckDB."""
