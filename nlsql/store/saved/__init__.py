"""Saved questions: a run's steps, to repeat on fresh data with no model."""
