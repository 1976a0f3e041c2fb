"""From what the user names with `--db` to a database's location, secrets and restrictions."""
