"""Finding the pinned release of ``bfcl-eval``. It pins too many packages to be a dependency."""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

VERSION = "2026.3.23"
WHEEL = f"bfcl_eval-{VERSION}-py3-none-any.whl"
WHEEL_SHA256 = "3bb6dfa5f0c68ad403c9ec50b00db2bb3b4cc9b38ab1ff33f48fe30d853d3a0a"
FILES_SHA256 = "e70d2877cdff9134c3305492c9269bc39e576be6fb6945d415b7ab15133c7ecd"
"""The hash of the files in ``NEEDED``, which checks a folder or an installed copy too."""

CATEGORIES = ("base", "miss_func", "miss_param", "long_context")
MODULES = {
    "GorillaFileSystem": "gorilla_file_system",
    "MathAPI": "math_api",
    "MessageAPI": "message_api",
    "TwitterAPI": "posting_api",
    "TicketAPI": "ticket_api",
    "TradingBot": "trading_bot",
    "TravelAPI": "travel_booking",
    "VehicleControlAPI": "vehicle_control",
}
CODE = "eval_checker/multi_turn_eval/func_source_code/{}.py"
DOCS = "data/multi_turn_func_doc/{}.json"
TASKS = "data/BFCL_v4_multi_turn_{}.json"
ANSWERS = "data/possible_answer/BFCL_v4_multi_turn_{}.json"
NEEDED = (
    CODE.format("long_context"),
    *(kind.format(module) for kind in (CODE, DOCS) for module in MODULES.values()),
    *(kind.format(category) for kind in (TASKS, ANSWERS) for category in CATEGORIES),
)


def cached_wheel() -> Path:
    return user_cache_path("revgate") / "bfcl" / WHEEL


def _is_the_wheel(path: Path) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == WHEEL_SHA256


def fetch() -> Path:
    """Download the wheel through pip into the user's cache, unless a sound one is there."""
    wheel = cached_wheel()
    if _is_the_wheel(wheel):
        return wheel
    wheel.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(wheel.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=wheel.parent) as new:
        if _is_the_wheel(wheel):  # Another process fetched it while this one waited.
            return wheel
        print(f"Fetching bfcl-eval {VERSION} (1.9 MB) into {wheel.parent}", file=sys.stderr)
        download = ["download", "--no-deps", "--only-binary=:all:", f"bfcl-eval=={VERSION}"]
        command = [sys.executable, "-m", "pip", *download, "--retries=1", "--dest", new]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            raise OSError(
                f"pip could not fetch bfcl-eval {VERSION}. With a network, run "
                f"`revgate bfcl fetch`. Or run `pip {' '.join(download)}` elsewhere, and put the "
                f"wheel in {wheel.parent}"
            )
        if not _is_the_wheel(Path(new, WHEEL)):
            raise OSError(f"the {WHEEL} that pip fetched has the wrong SHA-256, and was not kept")
        Path(new, WHEEL).replace(wheel)
    return wheel


def _installed() -> Path | None:
    try:
        found = metadata.distribution("bfcl-eval")
    except metadata.PackageNotFoundError:
        return None
    folder = Path(str(found.locate_file("bfcl_eval")))
    return folder if found.version == VERSION and folder.is_dir() else None


def locate(named: str | os.PathLike[str] | None = None) -> Path:
    """Return the place that the user names, else an installed copy, else the cached wheel."""
    named = named or os.environ.get("REVGATE_BFCL_DIR")
    return Path(named).expanduser() if named else _installed() or fetch()


def read_files(place: Path) -> dict[str, bytes]:
    """Read what is needed from the wheel, the package's folder, or a folder that holds either."""
    place = next((place / n for n in (WHEEL, "bfcl_eval") if (place / n).exists()), place)
    try:
        if place.is_dir():
            files = {name: (place / name).read_bytes() for name in NEEDED}
        else:
            with zipfile.ZipFile(place) as wheel:
                files = {name: wheel.read(f"bfcl_eval/{name}") for name in NEEDED}
    except (FileNotFoundError, KeyError, zipfile.BadZipFile):
        raise ValueError(f"{place} is not bfcl-eval's wheel or its package folder") from None
    # A checkout on Windows changes the line endings, and nothing else.
    files = {name: data.replace(b"\r\n", b"\n") for name, data in files.items()}
    if hashlib.sha256(b"".join(files.values())).hexdigest() != FILES_SHA256:
        raise ValueError(f"{place} differs from bfcl-eval {VERSION}, which revgate is checked with")
    return files
