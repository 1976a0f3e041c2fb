"""Drawing events and answers."""
