"""Which build runs. `setup.py` makes the compiled one from the same source."""

from webhook.core import values

BUILD = "pure" if values.__file__.endswith(".py") else "compiled"
