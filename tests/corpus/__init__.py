"""Recorded reviews, and the answers that the core gives them. See docs/correctness.md."""
