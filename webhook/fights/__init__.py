"""Finding fights in a stream of object versions, and the policy that ends them. It does no I/O."""
