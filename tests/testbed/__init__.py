"""A real Kubernetes control plane on loopback, with the deployers and controllers that fight on it."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
# Optional material beside the checkout: upstream CRDs and case files.
SHARED = REPOSITORY.parent / "shared"
