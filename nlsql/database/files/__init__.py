"""Loading CSV, Excel, JSON and Parquet files, as people save them, into DuckDB."""
