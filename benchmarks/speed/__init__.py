"""Speed, memory and growth, through the real daemon."""
