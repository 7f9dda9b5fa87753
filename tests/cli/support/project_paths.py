"""The source directory, and the build directory under test (NXCC_BUILD_DIR)."""
import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("NXCC_BUILD_DIR", SOURCE / "build")).resolve()
