"""The Indicators page: a site's raw exploration data as aligned layers."""

import streamlit as st

from pages.parts.common.frame import escape_markdown
from pages.parts.common.widgets import show_tabs
from pages.parts.exploration.site_choices import open_site_page
from pages.parts.exploration.site_tabs import TABS

page_state = open_site_page()
show_tabs(TABS, "indicator", page_state)
site = page_state.site
st.caption(escape_markdown(f"{site.settings.about} {site.project.about}".strip()))
