"""Certificates: making them, and serving with them."""
