"""Measuring accuracy on questions whose right SQL is known."""
