"""The one pipeline from IR to bytes: its table of steps, and the code that runs and traces them."""
