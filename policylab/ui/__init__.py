"""Views as Streamlit pages, with their widgets and session state."""
