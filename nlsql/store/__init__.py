"""What nlsql keeps between runs."""
