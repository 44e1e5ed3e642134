"""What the PBS commands have in common: running, reporting and listing."""
