"""What the encoders save in labels, and what they cost in time and memory."""
