import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import BIN
from support.people import ACCOUNTS, Site


@pytest.fixture(scope="module")
def site():
    if os.geteuid():
        pytest.skip("acting as other users needs root")
    if subprocess.run(["sh", "-c", f"{BIN}/qstat --version"], user=ACCOUNTS["owner"], capture_output=True).returncode:
        pytest.skip("other users cannot read this Python or this checkout")
    folder = Path(tempfile.mkdtemp(prefix="qyard-test."))
    site = Site(folder)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PBS_CONF_FILE", site.env["PBS_CONF_FILE"])
            site.start()
            yield site
        assert "Traceback" not in "".join(site.read(f"{part}_logs") for part in ("server", "mom", "web", "gateway"))
    finally:
        site.down()
        shutil.rmtree(folder)
