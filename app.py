"""The dashboard's Home page. Run it with ``policylab`` or ``streamlit run app.py``."""

import streamlit as st

from policylab.ui.shell import PAGES, page
from policylab.ui.tours import TOURS

STEPS = {
    "Data": "Upload a file, pick an example or simulate one, and say what each column is.",
    "Who benefits": "See whether the benefit varies, with what, and by how much.",
    "Entropy learning": "Learn a rule with a regression table, and see what changes the benefit.",
    "Quantile OTR": "Find the best rule for the median, the worst-off or the mean.",
    "Quantile OPE": "Estimate the outcomes if everyone followed a policy that you state.",
    "Apply a rule": "Get the recommendation for one new person, or for a file of them.",
    "Simulation lab": "Test the methods against a known truth, with lessons to teach from.",
    "Report": "Take the whole analysis away as one file.",
}

with page("Home", shows_data=False):
    st.subheader(
        "Who should get which treatment, how much does it help, and how sure are we?", anchor=False
    )
    st.write(
        "policylab learns treatment rules from a trial or an observational study, checks them on "
        "people they were not learned from, and says plainly when the data cannot tell."
    )
    for column, tour in zip(st.columns(len(TOURS), border=True), TOURS, strict=True):
        with column.container(height="stretch", vertical_alignment="distribute"):
            st.markdown(f":gray[{tour.reader}]\n\n**{tour.question}**\n\n{tour.story}")
            if st.button(tour.button, type="primary", width="stretch"):
                tour.open()
                st.switch_page(PAGES[tour.page])
    st.subheader("With your own data", anchor=False)
    with st.container(gap="xxsmall"):
        for name, purpose in STEPS.items():
            with st.container(horizontal=True, vertical_alignment="center"):
                st.page_link(PAGES[name], label=f":primary[**{name}**]", width=150)
                st.markdown(purpose)
    st.caption("Your data stays in this session, on the computer that runs policylab.")
