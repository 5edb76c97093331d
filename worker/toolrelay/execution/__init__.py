"""From a call to its outcome. It knows no broker, and no protocol of any API."""
