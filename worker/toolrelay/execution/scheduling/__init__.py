"""When a call may start: limits and circuit breakers."""
