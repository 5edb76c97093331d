"""When a call may start. All but `waiting_room`, `permits` and `fleet_rates` is pure, and is told the time."""
