"""Time and memory, against peers, in a browser and at scale."""
