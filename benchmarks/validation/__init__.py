"""Simulation checks of the statistics against a known truth."""
