"""Files that survive a crash: versioned documents, and logs that grow a line at a time."""
