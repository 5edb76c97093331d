"""What operators ask of a fleet: its status, a report from its logs, and the dead queue."""
