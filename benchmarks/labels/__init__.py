"""How many labels it takes to reach the score of the usual recipe."""
