"""The kernflow command."""

import os
import subprocess
import sys

from ._child import BINARY


def main() -> None:
    if os.name == "nt":  # Windows cannot replace a process
        sys.exit(subprocess.call([BINARY, *sys.argv[1:]]))
    os.execv(BINARY, ["kernflow", *sys.argv[1:]])


if __name__ == "__main__":
    main()
