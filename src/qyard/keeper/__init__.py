"""The keeper runs a host's jobs and outlives its MoM. It uses the standard library alone.

The keeper proper (`hub`) only journals and passes on lines. Each run is in the hands of a shepherd, a child of the
keeper that does everything that may block: user look-ups, files, staging and site scripts. A shepherd adopts whatever
its job leaves behind, and serves one run after another, so a short job costs neither a fork of Python nor a cgroup.
"""
