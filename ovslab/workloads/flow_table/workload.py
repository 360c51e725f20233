"""The flow_table workload: its options, its flows, and the steps of a trial."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from ovslab.errors import MeasureError
from ovslab.lab.lab import Lab
from ovslab.lab.processes import SCRATCH, Argv
from ovslab.results.model import Guard, Metric
from ovslab.schema.model import Invalid
from ovslab.workloads import steps
from ovslab.workloads.base import Rounds
from ovslab.workloads.flow_table import varied
from ovslab.workloads.rates import Count

_STEPS = {
    "add": "add flows",
    "modify": "modify flows",
    "dump": "dump flows",
    "replace": "replace the table",
    "by_cookie": "modify by cookie",
    "delete": "delete flows",
    "clear": "clear the table",
}
_GROUP_STEPS = {
    "add_groups": "add groups",
    "edit_groups": "insert and remove buckets",
    "dump_groups": "dump groups and their statistics",
    "delete_groups": "delete groups",
}
_NEEDLESS = Metric(
    label="unchanged flows that replace-flows would rewrite",
    unit="",
    guard=Guard(threshold_pct=1, least=1),
)
_COOKIES, _COOKIES_MODIFIED, _BUCKETS = 100, 20, 8
_NEW_BUCKET = 99  # Its id, and its port.
_SLOWEST_FLOWS_PER_S = 50
_DIFFERENT = 2  # The exit status of diff-flows.


def _address(number: int) -> str:
    return ".".join(map(str, number.to_bytes(4)))


class FlowTable(steps.OnOneSwitch):
    unit_of_work: ClassVar[str] = "flow"
    flows: Annotated[Count, Field(ge=_COOKIES, le=500_000)] = 2000
    masks: Annotated[Count, Field(ge=1, le=60_000)] = Field(4, description="Among the flows.")
    groups: Annotated[Count, Field(ge=0, le=100_000)] = Field(0, description="That flows end in.")
    varied: bool = Field(False, description="Give the flows fields and actions of many kinds.")
    bundle: bool = Field(False, description="Send each step as one atomic bundle.")
    runs: Annotated[Count, Field(ge=1, le=1000)] = 1

    @model_validator(mode="after")
    def _masks_fit(self) -> Self:
        if self.masks > self.flows:
            raise Invalid("are more than the flows, which have one each. Lower it.", "masks")
        return self

    @property
    def serial(self) -> bool:  # type: ignore[override]
        """Outside a bundle, revalidators work beside the stream of changes."""
        return self.bundle

    def metrics(self) -> dict[str, Metric]:
        timed = steps.metrics_of(_STEPS | (_GROUP_STEPS if self.groups else {}))
        return timed | ({"needless_changes": _NEEDLESS} if self.varied else {})

    @property
    def _step_seconds(self) -> float:
        return 30 + (self.flows + self.groups) / _SLOWEST_FLOWS_PER_S

    def longest_seconds(self) -> float:
        return self.runs * len(_STEPS) * self._step_seconds

    def rounds(self, lab: Lab) -> Rounds:
        timer = steps.Steps(lab)
        lab.ovs.ofctl("del-flows", steps.first_bridge(lab))
        if not self.bundle:
            lab.keep_beside_main_thread()
        with lab.sampling():
            for _ in range(self.runs):
                yield from self._run(lab, timer)
        return timer.measurement(work=self.runs * self.flows)

    def _match(self, n: int) -> str:
        """The mask is in the source address, and what tells the flows apart in the target."""
        mask = _address(0xFF000000 | n % self.masks << 8)
        addresses = f"nw_src=10.0.0.0/{mask},nw_dst={_address(11 << 24 | n)}"
        return f"priority={1000 + n % 8},tcp,{addresses}" + f",{varied.fields(n)}" * self.varied

    def _rule(self, n: int, port: int) -> str:
        group = f",group:{n % self.groups}" if self.groups else ""
        first = varied.actions(n) if self.varied else f"set_field:{n}->reg0,dec_ttl"
        return f"{self._match(n)},actions={first},output:{port}{group}"

    def _flow(self, n: int, port: int) -> str:
        return f"cookie={n % _COOKIES},{self._rule(n, port)}"

    def _bucket_edits(self) -> Iterator[str]:
        """As a load balancer's backends come and go, while flows refer to the groups."""
        bucket = f"bucket=bucket_id:{_NEW_BUCKET},actions=output:{_NEW_BUCKET}"
        for n in range(self.groups):
            yield f"insert_bucket group_id={n},command_bucket_id=last,{bucket}"
            yield f"remove_bucket group_id={n},command_bucket_id=first"

    def _differing(self, lab: Lab) -> int:
        """How many flows ovs-ofctl holds to differ from the text that has just added them."""
        file, program = SCRATCH / "added.flows", lab.ovs.installation.programs["ovs-ofctl"]
        file.write_text("".join(f"{self._flow(n, 1)}\n" for n in range(self.flows)))
        argv: Argv = [program, "-O", "OpenFlow15", "diff-flows", steps.first_bridge(lab), file]
        differences = lab.processes.run(argv, seconds=self._step_seconds, fine=(0, _DIFFERENT))
        return sum(line.startswith("+") for line in differences.splitlines())

    def _run(self, lab: Lab, timer: steps.Steps) -> Iterator[None]:
        bridge, numbers = steps.first_bridge(lab), range(self.flows)

        def step(name: str, command: str, lines: Iterable[str] = ()) -> Iterator[None]:
            text = "".join(f"{line}\n" for line in lines)
            words = [*["--bundle"] * self.bundle, command, bridge, *["-"] * bool(text)]
            yield
            with timer.timed(name, tools=True):
                lab.ovs.ofctl(*words, stdin=text, seconds=self._step_seconds)

        def holds(what: str, expected: int, *match: str) -> None:
            answer = lab.ovs.ofctl("dump-aggregate", bridge, *match, seconds=self._step_seconds)
            if not (count := re.search(r"flow_count=(\d+)", answer)):
                raise MeasureError("the switch does not say how many flows it has.")
            steps.require(what, int(count[1]), expected)

        if self.groups:
            buckets = ",".join(f"bucket=actions=output:{10 + n}" for n in range(_BUCKETS))
            groups = (f"group_id={n},type=select,{buckets}" for n in range(self.groups))
            yield from step("add_groups", "add-groups", groups)
        yield from step("add", "add-flows", (self._flow(n, 1) for n in numbers))
        holds("added flows", self.flows)
        if self.varied:
            timer.add("needless_changes", self._differing(lab))
        if self.groups:
            yield from step("edit_groups", "add-groups", self._bucket_edits())
            yield
            with timer.timed("dump_groups", tools=True):
                lab.ovs.ofctl("dump-group-stats", bridge, seconds=self._step_seconds)
                dump = lab.ovs.ofctl("dump-groups", bridge, seconds=self._step_seconds)
            steps.require("inserted buckets", dump.count(f"output:{_NEW_BUCKET}"), self.groups)
        even = numbers[::2]
        yield from step("modify", "add-flows", (f"modify_strict {self._rule(n, 2)}" for n in even))
        holds("modified flows", len(even), "out_port=2")
        yield
        with timer.timed("dump", tools=True):
            dump = lab.ovs.ofctl("dump-flows", bridge, seconds=self._step_seconds)
        steps.require("dumped flows", dump.count("actions="), self.flows)
        table = (self._flow(n, 3 if n % 20 == 0 else 2 - n % 2) for n in numbers)
        yield from step("replace", "replace-flows", table)
        holds("replaced flows", len(numbers[::20]), "out_port=3")
        edits = (f"modify cookie={n}/-1,actions=output:4" for n in range(_COOKIES_MODIFIED))
        yield from step("by_cookie", "add-flows", edits)
        chosen = sum(n % _COOKIES < _COOKIES_MODIFIED for n in numbers)
        holds("flows of those cookies", chosen, "out_port=4")
        yield from step("delete", "add-flows", (f"delete_strict {self._match(n)}" for n in even))
        holds("flows that were not deleted", self.flows - len(even))
        yield from step("clear", "del-flows")
        holds("flows in the cleared table", 0)
        if self.groups:
            yield from step("delete_groups", "del-groups")
