import shutil
import tempfile
from pathlib import Path

import pytest
from support import others_can_run_qyard
from support.people import Site


@pytest.fixture(scope="module")
def site():
    if not others_can_run_qyard():
        pytest.skip("needs root, and a Python and a checkout that others can read")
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
