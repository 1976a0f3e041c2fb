"""Classifies a sheet's lines: headers, data, totals and notes."""
