import subprocess
import sys

import ovslab


def test_every_exported_name_is_there():
    assert sorted(name for names in ovslab._EXPORTS.values() for name in names) == ovslab.__all__
    assert all(callable(getattr(ovslab, name)) for name in ovslab.__all__)


def test_help_imports_nothing_heavy():
    code = "import sys, ovslab.cli; ovslab.cli.build_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "numpy", "scipy", "matplotlib", "git", "distributed"} & set(loaded)
