"""The loop, and the policies that it follows."""
