"""The worker process: each message from its delivery to its ack."""
