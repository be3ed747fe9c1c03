"""Learning and evaluating treatment rules."""
