"""fieldkeeper: an admission webhook that ends fights over fields."""

__version__ = "0.1.0"
