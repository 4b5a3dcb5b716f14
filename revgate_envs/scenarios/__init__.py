"""The built-in sandboxes, one scenario a file."""
