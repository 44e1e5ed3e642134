"""Writes a launcher for each module of qyard.commands that has a main().

Entry points would do, but pip's launchers import `re`, which takes longer than the rest of a qsub.
"""

import re
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LAUNCHER = "#!python\nfrom qyard.commands import launch\n\nlaunch({!r})\n"


class Launchers(BuildHookInterface):
    def initialize(self, version, build_data):
        self.folder = tempfile.TemporaryDirectory()
        commands = Path(self.root, "src/qyard/commands")
        for module in [*commands.glob("*.py"), *commands.glob("*/__init__.py")]:
            if re.search(r"^def main\(", module.read_text(), re.MULTILINE):
                name = module.parent.name if module.stem == "__init__" else module.stem
                launcher = Path(self.folder.name, name)
                launcher.write_text(LAUNCHER.format(name))
                launcher.chmod(0o755)
                build_data["shared_scripts"][str(launcher)] = name

    def finalize(self, version, build_data, artifact_path):
        self.folder.cleanup()
