"""The built-in agent behind `toolrelay chat`: its loop, its history and its models."""
