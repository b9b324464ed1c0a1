import datetime
import time

import streamlit as st

from pages.parts.common.choices import Choice
from pages.parts.common.frame import show_page_link
from pages.parts.common.notices import offer_undo
from pages.parts.common.widgets import show_tabs

if Choice("stop").toggle("Stop early"):
    st.header("stopped")
    st.stop()
heading = st.empty()
with st.container(horizontal=True):
    magnitudes = ["0", "3"] if Choice("deep").toggle("Deep only") else ["0", "3", "4"]
    values = {
        "magnitude": Choice("magnitude").selectbox("Magnitude", magnitudes),
        "site": Choice("site", resets=("area",)).selectbox("Site", ["A", "B"]),
        "area": Choice("area").number_input("Area", 0.0),
        "limit": Choice("limit").number_input("Limit", 0.0, None, 30.0),
        "months": Choice("ahead").select_slider("Ahead", [6, 12], format_func="{} months".format),
    }
with st.container(horizontal=True):
    values |= {
        "cell": Choice("cell", scope=values["site"]).slider("Cell", 0, 9, 5),
        "wells": Choice("wells").multiselect("Wells", ["P1", "P2"], ["P1"]),
        "date": Choice("date").date_input("Date", datetime.date(2020, 1, 1)),
        "units": Choice("units").segmented_control("Units", ["mm", "in"]),
        "zones": [path.read_text() for path in Choice("zones").file_uploader("Zones", ["txt"])],
    }
show_tabs({"One": lambda: st.text("tab one"), "Two": lambda: st.text("tab two")}, "tab")
time.sleep(0.3)  # Leaves time for a click on the outdated download button.
heading.header(" ".join(f"{name}={value}" for name, value in values.items()))
st.download_button("Download", lambda: str(values["limit"]), "limit.txt", on_click="ignore")
show_page_link("Other", "To the other page", {"lon": 1.5})
st.button("Delete", on_click=offer_undo, args=("Deleted it.", lambda: Choice("limit").set(7)))
