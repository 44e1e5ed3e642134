"""The node agent: stages files, limits and watches jobs, and reports to the server."""
