import io

import pytest

from fumarole.ingest import importing, uploads
from fumarole.ingest.entries import list_entries
from fumarole.ingest.unused import list_unused
from fumarole.project.config import open_project
from fumarole.project.editing import create_project
from fumarole.workflows.operations.reports import ProjectOperations
from fumarole.workflows.seismicity.records import read_events


class ProjectDriver:
    """A new project, and the actions that the Data page performs on it."""

    def __init__(self, directory):
        self.file = create_project(directory)

    @property
    def project(self):
        return open_project(self.file)

    @property
    def entries(self):
        return list_entries(self.project)

    def upload_files(self, contents):
        files = [
            (name, io.BytesIO(content.encode() if isinstance(content, str) else content))
            for name, content in contents.items()
        ]
        return " ".join(
            importing.import_files(self.file, uploads.save_uploads(self.file.parent, files))
        )

    def list_unused(self):
        return list_unused(self.project, [self.file.parent])[0]

    def confirm_update(self, **answers):
        source = self.list_unused()[-1]
        entry = importing.list_updatable_entries(self.project, source)[0]
        return importing.update_entry(self.file, entry, source, **answers)

    def get_monthly_totals(self):
        reports = ProjectOperations(self.project).reports
        return reports.groupby(reports["start"].dt.strftime("%Y-%m"))["amount"].sum().to_dict()

    def read_events(self):
        return read_events(self.project.catalog)


@pytest.fixture
def driver(tmp_path):
    return ProjectDriver(tmp_path / "project")
