"""Random histories on a real API server, compared with a model of the promises. See docs/correctness.md."""
