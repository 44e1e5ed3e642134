"""A reservation's life: asking, changing, deciding, starting and ending."""
