"""A model that runs inside this process. Needs the `local` extra."""
