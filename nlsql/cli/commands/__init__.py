"""One module for each group in `--help`. A command imports what it needs only when it runs."""
