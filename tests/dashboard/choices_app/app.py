"""A two-page dashboard that exercises the shared page mechanisms, with no data to load."""

import streamlit as st

from pages.parts.common.notices import create_notice_area
from pages.parts.common.shell import configure_page
from pages.parts.common.url_state import synchronize_url


def main():
    configure_page()
    page = st.navigation([st.Page("pages/inputs.py"), st.Page("pages/other.py")])
    synchronize_url(page.url_path)
    create_notice_area()
    page.run()


app = st.App(main)
