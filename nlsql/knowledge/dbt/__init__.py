"""A dbt project as knowledge. None of its code is run, and its profiles are not read."""
