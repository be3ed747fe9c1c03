"""Data, settings, rules and results: the types that every other layer shares."""
