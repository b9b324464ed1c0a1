import streamlit as st

from pages.parts.common.choices import Choice

area = Choice("area").segmented_control("Scored on", ["all", "moving"])
limit = Choice("limit").number_input("Limit", 0.0, None, 30.0)
st.header(f"other area={area} limit={limit} lon={Choice('lon').get_number()}")
