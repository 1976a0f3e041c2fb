"""`choice.py` picks the chart for some rows, and each other module draws it in its own medium."""
