"""The pictures of a result, each as a chart block."""
