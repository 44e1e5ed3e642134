"""Values, the attribute tables, state, requests, messages, effects and errors.

The commands import `errors`, `text` and `variables`, so those three and this file import nothing dear.
"""
