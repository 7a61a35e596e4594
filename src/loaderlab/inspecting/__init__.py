"""Ways to look at the user's objects: their contents, their generators, what they hold."""
