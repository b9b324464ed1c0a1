"""The baseline for the dashboard's speed: a slider, and a pydeck map of ten points."""

import pydeck
import streamlit as st

value = st.slider("Value", 0, 100, 50)
points = [{"at": [0.01 * index, 0]} for index in range(10)]
layer = pydeck.Layer(
    "ScatterplotLayer", points, id="points", get_position="at", get_radius=400, pickable=True
)
view = pydeck.ViewState(longitude=0.04, latitude=0, zoom=11)
deck = pydeck.Deck([layer], initial_view_state=view, map_provider=None)
picked = st.pydeck_chart(deck, on_select="rerun", key="map")
st.subheader(f"{value} {picked.selection.indices}")
