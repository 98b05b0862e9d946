"""How many labels each stopping rule uses, and how much of the score it gives up."""
