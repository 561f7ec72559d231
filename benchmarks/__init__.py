"""Benchmarks and fault runs. They use the test bed, and stay on loopback."""
