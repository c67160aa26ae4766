"""Facts about functions. Each is cached on the function until an edit outdates it."""
