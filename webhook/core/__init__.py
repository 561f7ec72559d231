"""The pure core: a request and a policy go in, a decision comes out. It does no I/O."""
