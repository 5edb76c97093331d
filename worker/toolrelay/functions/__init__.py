"""What a function is, whatever runs it: its keys, its parameters and the values of a call."""
