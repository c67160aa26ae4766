"""What a user's own steps of the back end see and do: machine passes and allocators."""
