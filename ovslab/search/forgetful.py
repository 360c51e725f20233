"""A local executor for long ranges."""

from ovslab.builds.builder import Build
from ovslab.search.executor import Built
from ovslab.search.local import LocalExecutor

_HELD = 24


class ForgetfulExecutor(LocalExecutor):
    """Lets go of old builds. Each one held takes a descriptor, and cannot be pruned."""

    def _build_of(self, built: Built) -> Build:
        for key in list(self._builds)[:-_HELD]:
            del self._builds[key]
        self._benches = {k: bench for k, bench in self._benches.items() if k[:2] in self._builds}
        return super()._build_of(built)
