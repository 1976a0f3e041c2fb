"""For hard questions: the same loop, run several times, on one trace and one budget."""
