"""Does a worker's tasks, and moves builds between its cache and the caller's."""

import platform
import threading
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any, Protocol

from ovslab import quiet
from ovslab.builds import entries
from ovslab.builds.builder import Builder
from ovslab.builds.cache import Cache, fingerprint
from ovslab.builds.options import BuildOptions
from ovslab.builds.repository import Repository
from ovslab.builds.resolve import fixed_switch
from ovslab.errors import InputError, MeasureError, OvslabError
from ovslab.files import write_file
from ovslab.lab.daemons import pox as pox_checkout
from ovslab.lab.host.abilities import abilities
from ovslab.measure.cluster.job import Job
from ovslab.measure.executor import Built, Order
from ovslab.measure.local import LocalExecutor
from ovslab.results.model import Run


@dataclass(frozen=True)
class Parcel:
    commit: str
    record: entries.Record
    log: str
    files: dict[str, bytes]


class Depot(Builder):
    """The caller's depot takes the workers' identity. It only keeps builds, and runs none."""

    def adopt(self, settings: dict[str, Any]) -> None:
        """Name builds by the caller's recipe, in which scripts have the caller's paths."""
        self.flags |= settings
        self.identity = fingerprint(self.flags, self.toolchain.version, self.toolchain.machine)

    def look_up(self, commit: str, clean: bool) -> Built | None:
        parcel = self.pack(commit, clean, with_programs=False)
        return Built.of(commit, parcel.record, False, parcel.log) if parcel else None

    def pack(self, commit: str, clean: bool, with_programs: bool = True) -> Parcel | None:
        for name in self._names(commit)[: 1 if clean else 2]:
            if (found := entries.load(self.cache, name)) and self._stands(found[0]):
                record, lease = found
                with lease as folder:
                    names = record.files if with_programs else {}
                    files = {name: (folder / name).read_bytes() for name in names}
                    log = (folder / entries.LOG).read_text(errors="replace")
                return Parcel(commit, record, log, files)
        return None

    def unpack(self, parcel: Parcel) -> None:
        record = parcel.record
        if not record.failure:
            self._seconds[parcel.commit] = record.seconds
        if self.look_up(parcel.commit, record.clean):
            return
        name = self._names(parcel.commit)[0 if record.clean else 1]
        with self.cache.writing(), self.cache.scratch() as folder:
            for file, content in parcel.files.items():
                write_file(folder / file, content)  # Loading the entry makes them executable.
            with entries.publish(self.cache, name, record, folder, parcel.log):
                self.cache.prune()


_MOST_ASSIGNMENTS = 4
_assignments: dict[str, "Assignment"] = {}
_one_at_a_time = threading.Lock()  # However many threads the worker was started with.


@dataclass(frozen=True)
class Supplies:
    job: Job | None = None
    bundle: bytes | None = None
    parcels: list[Parcel | None] = field(default_factory=list)  # None: the caller lacks it too.


@dataclass(frozen=True)
class Lacking:
    """A worker's answer when it must be sent something first."""

    job: bool = False
    bundle: bool = False
    builds: list[Built] = field(default_factory=list)


@dataclass(frozen=True)
class Profile:
    """Workers may share a search only if all of this is equal."""

    identity: str
    traits: tuple[tuple[str, str], ...]


class Assignment:
    """A job as this worker holds it."""

    def __init__(self, job: Job, repository: Repository, cache: Cache) -> None:
        self._lease = cache.use("snapshots", f"job-{job.key}")
        plan, options, self.pox = job.unpack(self._lease.path)
        repository.location = job.repo  # For results, which name the caller's repository.
        self.depot = Depot(repository, options, switch=fixed_switch(options))
        self.depot.adopt(job.settings)
        self.executor = LocalExecutor(self.depot, replace(plan, pox=self.pox))


class Request(Protocol):
    @property
    def builds(self) -> tuple[Built, ...]:
        """Those that it runs."""

    def do(self, assignment: Assignment) -> Any: ...


@dataclass(frozen=True)
class Enrol:
    builds: tuple[Built, ...] = ()

    def do(self, assignment: Assignment) -> Profile:
        able, depot, pox = abilities(), assignment.depot, assignment.pox
        traits = {
            "ovslab": version("ovslab"),
            "compiler": depot.toolchain.version,
            "platform": depot.toolchain.machine,
            "kernel datapath": able.kernel_datapath,
            "netem": able.netem,
            "POX": pox_checkout.is_built(pox) or bool(pox_checkout.find(pox)),
            **({"OVS": depot.switch.version} if depot.switch else {}),
        }
        return Profile(depot.identity, tuple((name, str(value)) for name, value in traits.items()))


@dataclass(frozen=True)
class Compile:
    commit: str
    clean: bool
    builds: tuple[Built, ...] = ()

    def do(self, assignment: Assignment) -> tuple[Parcel, bool]:
        """The build, and whether it had to be compiled."""
        build = assignment.depot.build(self.commit, self.clean)
        if not (parcel := assignment.depot.pack(self.commit, self.clean)):
            raise MeasureError(f"the build of {self.commit[:9]} left its cache at once.")
        return parcel, not build.cached


@dataclass(frozen=True)
class Measure:
    """A whole order, so that the trials of a pair never come from two machines."""

    order: Order

    @property
    def builds(self) -> tuple[Built, ...]:
        return self.order.builds + self.order.anchors

    def do(self, assignment: Assignment) -> Any:
        # Held, and any that nobody had built now, so that nothing comes between the trials.
        held = [assignment.depot.build(built.commit, built.clean) for built in self.builds]
        try:
            readings = list(assignment.executor.measure([self.order]))
        finally:
            assignment.executor.rest()
        del held
        return [replace(reading, machine=platform.node()) for reading in readings]


@dataclass(frozen=True)
class Describe(Measure):
    def do(self, assignment: Assignment) -> list[Run]:
        return assignment.executor.new_runs(self.order)


def perform(key: str, request: Request, supplies: Supplies) -> Any:
    """The request's result, or `Lacking`, or the error, which Dask would log if it were raised."""
    try:
        with _one_at_a_time:
            with quiet.building():  # Another worker of this machine may be sampling.
                assignment = _assignments.get(key) or _open(key, supplies)
                if isinstance(assignment, Lacking):
                    return assignment
                for parcel in filter(None, supplies.parcels):
                    assignment.depot.unpack(parcel)
                look_up = assignment.depot.look_up
                absent = [b for b in request.builds if not look_up(b.commit, b.clean)]
            if absent and not supplies.parcels:
                return Lacking(builds=absent)
            return request.do(assignment)
    except OvslabError as error:
        return (InputError if isinstance(error, InputError) else MeasureError)(str(error))


def _open(key: str, supplies: Supplies) -> Assignment | Lacking:
    if not (job := supplies.job):
        return Lacking(job=True)
    cache = Cache.of(BuildOptions())
    # One path for each repository, so that its clone is kept from night to night.
    with cache.use("snapshots", f"sources-{fingerprint(job.repo)}", alone=True) as folder:
        bundle = folder / "sources.bundle"
        if supplies.bundle:
            write_file(bundle, supplies.bundle)
        try:
            repository = Repository.open(bundle)
            for tip in job.tips:
                repository.resolve(tip)
        except InputError as error:
            if supplies.bundle:
                raise MeasureError(f"cannot use the sources that it was sent: {error}") from None
            return Lacking(bundle=True)
    for old in list(_assignments)[: 1 - _MOST_ASSIGNMENTS]:
        del _assignments[old]
    _assignments[key] = Assignment(job, repository, cache)
    return _assignments[key]
