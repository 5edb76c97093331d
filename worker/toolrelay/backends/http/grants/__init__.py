"""OAuth grants that the store holds: users' connections, and refresh tokens that rotate."""
