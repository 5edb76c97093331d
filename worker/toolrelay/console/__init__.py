"""The console: a web page over the client, the catalog and the admin commands."""
