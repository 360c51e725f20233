"""`python -m experiments`: the same as the `ovslab` command.

`sudo` forgets an active venv, so in a checkout this hands over to the Python in `.venv`.
It must therefore run on whatever Python the system has.
"""

import os
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
VENV = CHECKOUT / ".venv"

if sys.prefix == sys.base_prefix and (VENV / "bin/python").exists():
    PYTHON = str(VENV / "bin/python")
    os.execv(PYTHON, [PYTHON, str(Path(__file__).resolve()), *sys.argv[1:]])

try:
    from ovslab.cli import main
except (ImportError, SyntaxError) as error:
    print(f"ovslab is not set up ({error}). Run `sudo {CHECKOUT}/scripts/setup`.", file=sys.stderr)
    sys.exit(3)

if (CHECKOUT / "pyproject.toml").exists():
    # The lab's processes must run this checkout's code too, whatever else is installed.
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(CHECKOUT), os.environ.get("PYTHONPATH")])
    )
main()
