"""Strict mode: the subsets of JSON Schema that a model's decoder can enforce, and the rewriting into one."""
