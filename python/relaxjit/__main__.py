"""The `relaxjit` command, whose executable lies in the package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _native


def main() -> NoReturn:
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(_native.__file__).parent / "bin" / "relaxjit", ["relaxjit", *sys.argv[1:]])


if __name__ == "__main__":
    main()
