"""Which job goes where, and why not. No I/O and no clock."""
