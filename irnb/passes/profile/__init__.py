"""What a profile tells the other passes."""
