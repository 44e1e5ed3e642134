"""Works out from the server's Launch what a shepherd is to do."""
