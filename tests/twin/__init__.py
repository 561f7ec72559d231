"""The twin test: each history is played without the webhook and with it. See docs/correctness.md."""
