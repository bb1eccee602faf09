"""What a running pipeline needs from Python."""
