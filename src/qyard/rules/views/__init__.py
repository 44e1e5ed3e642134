"""The state as each caller may see it, in the forms of a status reply."""
