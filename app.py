"""The dashboard's Home page. Run it with ``policylab`` or ``streamlit run app.py``."""

from policylab.ui.shell import page

with page("Home"):
    pass
