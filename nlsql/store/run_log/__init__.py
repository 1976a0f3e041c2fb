"""The log of runs: its records, its files, and what can be learned from it."""
