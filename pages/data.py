"""The Data page: create a project, add files to it, and see which pages they enable."""

import streamlit as st

from fumarole.ingest.entries import list_entries
from fumarole.ingest.summaries import summarize_entry
from pages.parts.common.access import is_read_only
from pages.parts.common.display import create_progress_bar
from pages.parts.common.frame import show_title
from pages.parts.common.projects import get_editable_project_file, open_current_project
from pages.parts.data.files import show_entries, show_questions, show_readiness
from pages.parts.data.intake import show_project_buttons, show_uploader
from pages.parts.data.settings import show_project_settings
from pages.parts.data.unused import show_unused

title_container = st.container()
if not is_read_only():
    show_project_buttons()
project = open_current_project()
with title_container:
    show_title(project, "Data", simulated=project.simulated)
    heading = "What this project is made from" if is_read_only() else "Bring your files"
    st.header(heading, anchor=False)
project_file = get_editable_project_file(project)

file_column, readiness_column = st.columns([3, 2], gap="large")
with file_column:
    if project_file:
        show_uploader(project_file)
    elif not is_read_only():
        st.info("To add your own files, make a new project with the button above.")
    track_progress = create_progress_bar("Reading the files…")
    summaries = [
        (entry, summarize_entry(project, entry)) for entry in track_progress(list_entries(project))
    ]
    if project_file:
        show_questions(project_file, summaries)
        show_unused(project, project_file)
    show_entries(project, project_file, summaries)
    if project_file:
        show_project_settings(project, project_file)
with readiness_column:
    show_readiness(project, summaries)
