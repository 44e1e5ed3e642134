import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support.people import Site


@pytest.fixture(scope="module")
def site():
    if os.geteuid():
        pytest.skip("acting as other users needs root")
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
