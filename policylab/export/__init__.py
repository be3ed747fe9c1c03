"""Views as files: HTML, text, CSV and scripts."""
