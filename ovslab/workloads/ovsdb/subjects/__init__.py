"""A file for each part of OVSDB that an experiment can measure, with its steps."""

from ovslab.workloads.ovsdb.driver import Driver
from ovslab.workloads.ovsdb.subjects import (
    churn,
    idl,
    idle,
    monitors,
    queries,
    recovery,
    references,
    sets,
    transactions,
    turnover,
)

SUBJECTS: dict[str, type[Driver]] = {
    "transactions": transactions.Transactions,
    "queries": queries.Queries,
    "sets": sets.Sets,
    "references": references.References,
    "turnover": turnover.Turnover,
    "monitors": monitors.Monitors,
    "churn": churn.Churn,
    "idle": idle.Idle,
    "idl": idl.Idl,
    "recovery": recovery.Recovery,
}
