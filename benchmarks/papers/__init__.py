"""The experiments of the two papers that aldaemon follows, on corpora that can be had."""
