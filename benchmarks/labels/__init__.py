"""How many labels it takes to reach the score of a typical scikit-learn loop."""
