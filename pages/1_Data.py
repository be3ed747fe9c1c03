"""Choose the data, confirm what its columns are for, and see the outcomes by arm."""

import streamlit as st

from policylab.ui import state
from policylab.ui.data_form import current_form
from policylab.ui.data_preview import show_table
from policylab.ui.data_roles import ask_roles
from policylab.ui.data_sources import choose_source
from policylab.ui.data_upload import announce_upload
from policylab.ui.render import render
from policylab.ui.shell import page
from policylab.views.data import data_view

with page("Data"):
    choose_source()
    form = current_form()
    if form.is_new:
        with st.container():
            announce_upload(form)
            show_table(form)
    st.subheader("What the columns are for", anchor=False)
    ask_roles(form)
    if not form.is_new:
        st.subheader("The data in use", anchor=False)
        render(data_view(state.current()), "data")
        show_table(form)
