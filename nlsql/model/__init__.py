"""Talking to a model: endpoints, the two protocols, and the local model."""
