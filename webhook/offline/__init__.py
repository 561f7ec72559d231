"""Trying a policy with no cluster: a small model of the API server and of the writers.

The model tracks ownership and conflicts, and knows the common keyed lists of built-in kinds. It has no
schemas, no validation and few defaults, and hands nothing back.
"""
