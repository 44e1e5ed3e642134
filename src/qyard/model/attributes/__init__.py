"""Each attribute's type, default, and who may read and set it. Parsing, display and the reference come from here."""
