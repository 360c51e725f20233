"""Compares two builds, or two settings, on pairs of trials."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from ovslab.commands import ab_builds
from ovslab.commands.ab_table import Given, compare_in_folder, table_of
from ovslab.commands.profiling import profile_rows
from ovslab.commands.request import Request, Shared
from ovslab.errors import InputError
from ovslab.results.comparison import Comparison, ComparisonTable
from ovslab.stats.sequential import AB_PAIRS
from ovslab.suite.loading import Suite, load_suite


def ab(
    experiments: str | Path | Sequence[str | Path],
    base: str = "system",
    head: str = "system",
    *,
    base_settings: Sequence[str] = (),
    head_settings: Sequence[str] = (),
    one_sided: bool = False,
    fail_fast: bool = False,
    each: bool = False,
    base_name: str | None = None,
    head_name: str | None = None,
    explain: bool = False,
    profile: bool = False,
    max_pairs: int = AB_PAIRS,
    fresh: bool = False,
    **shared: Unpack[Shared],
) -> Comparison | ComparisonTable:
    """A suite, several experiments, a sweep or `each` give a table, with one error rate.

    Ctrl-C ends the trials early: the result is then `interrupted`. Then, or when the budget ended
    them, the same call goes on from where this one stopped, unless it is `fresh`.
    """
    request = Request(
        **shared, one_sided=one_sided, max_pairs=max_pairs, fresh=fresh, scheduler=None
    )
    if each and (base_settings or head_settings):
        raise InputError(
            "--each compares commits, so both sides need the same settings. Use --set."
        )
    names = [experiments] if isinstance(experiments, str | Path) else dict.fromkeys(experiments)
    if not (named := [load_suite(name, request.settings, request.pox) for name in names]):
        raise InputError("Name an experiment. `ovslab list` shows them.")
    suite = Suite(
        "+".join(dict.fromkeys(one.name for one in named)),
        "",
        [plan for one in named for plan in one.plans],
        implicit=all(one.implicit for one in named),
    )
    given = Given(base, base_settings, base_name), Given(head, head_settings, head_name)
    builds = (
        ab_builds.each_commit(base, head, request)
        if each
        else ab_builds.as_given(base, head, request, [*base_settings] != [*head_settings])
    )
    table = table_of(suite, given, builds, request, explain)
    table.always_table |= each
    table.fail_fast = fail_fast
    with compare_in_folder(table, request, explain) as result:
        if profile and not result.interrupted:
            profile_rows(result, table.rows, (base, head), request)
        return result
