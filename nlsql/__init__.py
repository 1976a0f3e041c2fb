"""Ask a SQL database questions in plain language."""
