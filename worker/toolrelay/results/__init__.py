"""One pipeline from a response's body to a result: decode, select, redact, cut."""
