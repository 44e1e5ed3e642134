"""Manual pages and shell completion, made from the tables that `--help` prints."""
