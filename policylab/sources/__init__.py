"""Where data comes from: files, examples and simulation designs."""
