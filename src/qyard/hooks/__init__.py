"""Runs a site's hooks in worker processes, for the server and the MoM alike. `pbs` is the module that hooks import."""
