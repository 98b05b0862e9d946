"""The confidence curve, and the rules that decide from it when to stop."""
