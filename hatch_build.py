"""Adds to the wheel each command's launcher, manual page and shell completion.

Entry points would do for launchers, but pip's import `re`, which takes longer than the rest of a qsub.
"""

import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LAUNCHER = "#!python\nfrom qyard.commands import launch\n\nlaunch({!r})\n"


class Generated(BuildHookInterface):
    def initialize(self, version, build_data):
        sys.path.insert(0, str(Path(self.root, "src")))
        from qyard.commands.shared.guides import catalogue, manual, shells

        self.folder = tempfile.TemporaryDirectory()
        for name in catalogue.programs():
            build_data["shared_scripts"][self.write(name, LAUNCHER.format(name), 0o755)] = name
        pages = {f"man/man1/{name}": text for name, text in manual.pages().items()}
        for name, text in (pages | shells.files()).items():
            build_data["shared_data"][self.write(f"share/{name}", text, 0o644)] = f"share/{name}"

    def write(self, name, text, mode):
        path = Path(self.folder.name, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        path.chmod(mode)
        return str(path)

    def finalize(self, version, build_data, artifact_path):
        self.folder.cleanup()
