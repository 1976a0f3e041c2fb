"""Read-only, bounded access to databases, through a process that can be killed."""
