"""Writes the published schemas into a folder."""

import argparse
from pathlib import Path

from devtools.schemas import published_files

parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description="Write toolrelay's schemas.")
parser.add_argument("folder", type=Path)
folder = parser.parse_args().folder
try:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in published_files().items():
        (folder / name).write_bytes(content)
except OSError as error:
    parser.error(f"cannot write to {folder}: {error.strerror}")
