"""One module for each command's signature. Each imports what it needs only when it runs."""
