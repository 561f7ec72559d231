"""Trying a policy with no cluster: a small model of the API server and of the writers."""
