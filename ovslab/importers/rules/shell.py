"""Reads the rules out of shell commands. It knows loops, variables and sums, and runs nothing."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ovslab.importers.rules import arithmetic
from ovslab.importers.rules.flows import ACTIONS, KEYWORDS
from ovslab.importers.rules.lines import ADD_FLOW, Line, starts_flow
from ovslab.importers.rules.model import LONGEST_RULE, MOST_RULES, Fault, excerpt, too_many

_DEEPEST = 8
_USUAL_STARTS = ("priority=", "cookie=", "table=")  # These spare large tables every other test.
_STATEMENT = re.compile(r"""(?:\(\([^()]*\)\)|"[^"]*"|'[^']*'|&(?!&)|[^;&])+""")
_ASSIGNMENT = re.compile(r"(?:export )?([A-Za-z_]\w*)=(\S*|\"[^\"]*\"|'[^']*'|\$\(.*\))")
_EXPANSION = re.compile(
    r"""'[^']*'|"|\$\(\(((?:[^()]|\([^()]*\))*)\)\)|\$\[([^]]*)\]|\$\{(\w+)\}|\$(\w+)|\$[({]|`"""
)
_ARGUMENTS = re.compile(r"(?: (?:-O \S+|-\S+))* (?![^ ]*[=,])(\S+)(?: (?:-O \S+|-\S+))* (.*)")
_PASSED_OVER = re.compile(
    r"(?:sudo )?(?:\S*ovs-\w+|\S*(?i:ofctl)\S*|dpctl|echo|sleep|set|cd|cat|wait|exit|EOF)(?: |$)"
)
_UNREAD = re.compile(
    r"(?:while|until|if|case) .*(?:\[|\$|read )|function \w+|\w+ ?\(\) ?\{?$"
    r"|(?:fi|esac|(?:break|continue)(?: \d)?)$"
)
_CONDITION = re.compile(r"(?:^|; ?|do )(?:\[\[? |test |\(\()[^;]*?(?:&&|\|\|)(?! ?exit)")
_BARE_NAME = re.compile(r"(?<![\w${])[A-Za-z_]\w*")
_BRACES = r"\{(?!0\d)(\d{1,18})\.\.(?!0\d)(\d{1,18})(?:\.\.(\d{1,18}))?\}"  # Zeros would pad.
_SIMPLIFY = "List the rules instead, or give the output of `ovs-ofctl dump-flows`."


class Flow(NamedTuple):
    line: int
    text: str
    bridge: str = ""  # Where a command names one.


@dataclass
class _Loop:
    head: Line
    body: "list[Line | _Loop]" = field(default_factory=list)


class Script:
    """Every kind of flow file is read as a script: a bare flow is a statement too."""

    def __init__(self) -> None:
        self.prose: list[Line] = []  # Neither rules nor commands.
        self.has_commands = False
        self._variables: dict[str, str] = {}
        self._bridge = ""  # Of the statement being read.
        self._turns = 0
        self._rules = 0

    def flows(self, lines: Iterable[Line]) -> Iterator[Flow]:
        open_loops: list[_Loop] = []
        for line in lines:
            if ("&&" in line.text or "||" in line.text) and _CONDITION.search(line.text):
                raise Fault(line.number, f"a condition needs a shell, and we run none. {_SIMPLIFY}")
            for statement in _statements(line):
                finished: Line | _Loop = statement
                if re.match(r"for (?:\w+ in [^ ]|\(\()", statement.text) and _is_loop(statement):
                    open_loops.append(_Loop(statement))
                    if len(open_loops) > _DEEPEST:
                        raise Fault(line.number, f"loops nest past the limit of {_DEEPEST}.")
                    continue
                if open_loops and statement.text.partition(" ")[0] == "done":
                    finished = open_loops.pop()
                if open_loops:
                    open_loops[-1].body.append(finished)
                else:
                    yield from self._follow(finished, 1)
        if open_loops:
            raise Fault(open_loops[-1].head.number, 'this loop has no "done". Add it.')

    def _follow(self, step: Line | _Loop, repeats: int) -> Iterator[Flow]:
        if isinstance(step, Line):
            self._bridge = ""
            if flow := self._flow_in(step):
                self._rules += 1
                if self._rules > MOST_RULES:
                    raise too_many(step.number)
                yield Flow(step.number, flow, self._bridge)
            return
        name, values = self._values(step.head)
        self._turns += len(values) * max(1, len(step.body))
        if repeats * len(values) > MOST_RULES or self._turns > 4 * MOST_RULES:
            raise too_many(step.head.number)
        counts = step.head.text.startswith("for ((")
        for value in values:
            self._variables[name] = str(value)
            for inner in step.body:
                yield from self._follow(inner, repeats * len(values))
            if counts and self._changes_its_head(step.head, name, value, values):
                raise Fault(step.head.number, f"its body changes this loop's count. {_SIMPLIFY}")
        if counts:
            self._variables.pop(name, None)  # A shell leaves it past the last value.

    def _changes_its_head(
        self, head: Line, name: str, value: object, values: Sequence[object]
    ) -> bool:
        return self._variables.get(name) != str(value) or self._values(head)[1] != values

    def _flow_in(self, line: Line) -> str | None:
        text = line.text
        if text.startswith(_USUAL_STARTS) and "$" not in text:
            return text
        command = ADD_FLOW.search(text)
        if command and (not command.start() or _PASSED_OVER.match(text) or ACTIONS.search(text)):
            self.has_commands = True
            return self._added(line, text[command.end() :])
        assignment = _ASSIGNMENT.fullmatch(text)
        if assignment and assignment[1] not in KEYWORDS and not _is_bare_flow(assignment):
            try:
                self._variables[assignment[1]] = _unquoted(self._expanded(line, assignment[2]))
            except Fault:  # It matters only if a rule uses it.
                self._variables.pop(assignment[1], None)
        elif text.startswith("echo ") and ACTIONS.search(text):
            self.has_commands = True
            return _unquoted(self._expanded(line, _without_redirection(text[5:])))
        elif self._rules and (edit := re.search(r"ofctl.* ((?:mod|del|replace)-flows) ", text)):
            raise Fault(line.number, f"{edit[1]} edits the rules before it. {_SIMPLIFY}")
        elif _UNREAD.match(text):
            raise Fault(line.number, f"of the shell's constructs, only `for` is read. {_SIMPLIFY}")
        elif _PASSED_OVER.match(text):
            self.has_commands = True
        elif starts_flow(text) or ACTIONS.search(text):
            flow = self._expanded(line, text) if "$" in text else text
            return _unquoted(flow) if flow[0] in "\"'" else flow
        else:
            self.prose.append(line)
            for name in _BARE_NAME.findall(text) if self._variables else ():
                self._variables.pop(name, None)  # `let`, `((n++))` or `read` may have changed it.
        return None

    def _added(self, line: Line, arguments: str) -> str:
        if named := _ARGUMENTS.fullmatch(arguments):
            self._bridge, arguments = _unquoted(named[1]), named[2]
            with contextlib.suppress(Fault):  # A name such as $1 need not be known.
                self._bridge = self._expanded(line, self._bridge)
        arguments = re.sub(r" (?:-O ?\S+|--\S+)$", "", _without_redirection(arguments))
        return _unquoted(self._expanded(line, arguments))

    def _expanded(self, line: Line, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            if found[0][0] in "\"'":
                return found[0]
            if sum_ := found[1] or found[2]:
                return str(self._sum(line, self._expanded(line, sum_)))
            if name := found[3] or found[4]:
                return self._variable(line, name)
            raise Fault(line.number, f"{found[0]} needs a shell, and we run none. {_SIMPLIFY}")

        if len(text := _EXPANSION.sub(value, text)) > LONGEST_RULE:
            raise Fault(line.number, f"grows past the limit of {LONGEST_RULE:,} characters.")
        return text

    def _variable(self, line: Line, name: str) -> str:
        if name not in self._variables:
            raise Fault(line.number, f"${name} has no plain value here. Write {name}=VALUE above.")
        return self._variables[name]

    def _sum(self, line: Line, text: str) -> int:
        try:
            return arithmetic.value_of(text, lambda name: self._variable(line, name))
        except ValueError:
            raise Fault(line.number, f"cannot work out {excerpt(text)}. {_SIMPLIFY}") from None

    def _values(self, head: Line) -> tuple[str, Sequence[object]]:
        self.has_commands = True
        counting = r"for \(\( ?(\w+) ?=([^;]+); ?\1 ?<(=?)([^;]+); ?(?:\1\+\+|\+\+\1) ?\)\)(?: do)?"
        if found := re.fullmatch(counting, head.text):
            first, last = (self._sum(head, self._expanded(head, found[n])) for n in (2, 4))
            return found[1], _span(head, first, 1, last - (not found[3]))
        name, _, items = head.text[4:].partition(" in ")
        if found := re.fullmatch(r"(?:\$\(|`) ?seq ([^)`]+?) ?[)`]", items):
            words = _unquoted(self._expanded(head, found[1])).split()
            if len(words) <= 3 and all(re.fullmatch(r"-?\d{1,18}", word) for word in words):
                numbers = [int(word) for word in words]
                first, step = [*numbers[:-1], 1, 1][:2]
                return name, _span(head, first, step, numbers[-1])
        elif found := re.fullmatch(_BRACES, items):
            first, last, step = int(found[1]), int(found[2]), int(found[3] or 1)
            return name, _span(head, first, step if first <= last else -step, last)
        elif items and not re.search(r"[*?]|\.\.|(?<!\$)\{", items):
            return name, _unquoted(self._expanded(head, items)).split()
        raise Fault(head.number, "cannot read this loop. Write it as: for i in $(seq 1 20); do")


def _span(head: Line, first: int, step: int, last: int) -> range:
    if not step or (last - first) // step >= MOST_RULES:
        raise too_many(head.number)
    return range(first, last + (1 if step > 0 else -1), step)


def _is_loop(statement: Line) -> bool:
    """Not a sentence such as "for use in the tests, see below"."""
    return bool(re.search(r"[$`{(]", statement.text)) or not re.search(
        r"[,.:]( |$)", statement.text
    )


def _is_bare_flow(assignment: re.Match[str]) -> bool:
    return assignment[2][:1] not in "\"'" and bool(ACTIONS.search(assignment[2]))


def _statements(line: Line) -> Iterator[Line]:
    parts = _STATEMENT.findall(line.text) if ";" in line.text or "&" in line.text else [line.text]
    for part in map(str.strip, parts):
        if text := "" if part == "do" else part.removeprefix("do "):
            yield Line(line.number, text)


def _without_redirection(text: str) -> str:
    return re.sub(r"(?: (?:\d?>>?|\|\|?) ?[^\"']*(?:\"[^\"]*\")?| &)$", "", text)


def _unquoted(text: str) -> str:
    return re.sub(r"""["'\\]""", "", text).strip()
