"""Build hook that stops an installation on an unsupported Python before the resolver runs."""

import runpy
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PythonVersionHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        """Exit with instructions on an unsupported interpreter. Installers call this hook first."""
        # The package is not installed yet, so its module is loaded by path.
        module = runpy.run_path(str(Path(self.root, "core", "fumarole/common/python_version.py")))
        module["require_supported_python"]()
        return []
