"""The ways in which a model can be offered tools."""
