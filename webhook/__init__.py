"""fieldkeeper: an admission webhook that ends fights over fields."""

__version__ = "0.2.0"
"""Also the chart's version and the image's tag: `python -m tests.chart_data` writes it into Chart.yaml."""
