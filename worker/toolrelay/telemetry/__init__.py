"""What a call leaves for its operators: log lines, metrics and spans."""
