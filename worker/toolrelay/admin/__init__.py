"""Tools for operators: the queues' status, a report from the logs, and the dead queue."""
