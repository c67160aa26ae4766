"""The `%%rule` magic, and the views of what the research bench reports."""
