"""What a program does when it runs, and when two programs do the same."""
