"""Reading policy documents: YAML in, a checked `Policy` or a `PolicyError` out."""

from webhook.policy.compiler import default_policy, load_policy, parse_policy, preset_names, preset_text
from webhook.policy.document import PolicyError

__all__ = ["PolicyError", "default_policy", "load_policy", "parse_policy", "preset_names", "preset_text"]
