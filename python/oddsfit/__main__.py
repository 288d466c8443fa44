"""The `oddsfit` command."""

import signal
import sys

from oddsfit import _native


def main() -> int:
    """Run the command on this process's arguments."""
    # Python's own handler would wait for the native code to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
