"""Fuzzing of the parsers written here, with atheris. See docs/correctness.md."""
