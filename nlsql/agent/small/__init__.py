"""What the loop does differently for a small model: its prompt, its samples and its answer."""
