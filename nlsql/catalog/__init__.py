"""The schema as the model reads it: which tables, how they join, and what is in them."""
