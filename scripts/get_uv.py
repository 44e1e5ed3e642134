"""`get_uv.py PATH`: fetch the uv that uv.lock names. Many systems' Python comes without pip, so none is needed."""

import hashlib
import io
import platform
import sys
import tomllib
import urllib.request
import zipfile
from pathlib import Path

lock = tomllib.loads(Path("uv.lock").read_text())
wheels = next(package["wheels"] for package in lock["package"] if package["name"] == "uv")
libc = "manylinux" if platform.libc_ver()[0] == "glibc" else "musllinux"
wheel = next(wheel for wheel in wheels if libc in wheel["url"] and wheel["url"].endswith(f"_{platform.machine()}.whl"))
with urllib.request.urlopen(wheel["url"], timeout=300) as response:
    content = response.read()
if f"sha256:{hashlib.sha256(content).hexdigest()}" != wheel["hash"]:
    sys.exit(f"{wheel['url']} does not match uv.lock")
archive, target = zipfile.ZipFile(io.BytesIO(content)), Path(sys.argv[1])
target.parent.mkdir(exist_ok=True)
target.write_bytes(archive.read(next(name for name in archive.namelist() if name.endswith("/scripts/uv"))))
target.chmod(0o755)
