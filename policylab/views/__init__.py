"""Results as sentences, tables and Plotly figures."""
