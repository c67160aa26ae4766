"""Facts about functions. Most are cached on the function until an edit outdates them."""
