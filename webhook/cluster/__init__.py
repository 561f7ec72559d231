"""Everything that talks to an API server. None of it runs on the request path."""
