"""A file for each part of OVSDB that an experiment can measure, with its steps."""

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

SUBJECTS = {
    "transactions": transactions.SUBJECT,
    "queries": queries.SUBJECT,
    "sets": sets.SUBJECT,
    "references": references.SUBJECT,
    "turnover": turnover.SUBJECT,
    "monitors": monitors.SUBJECT,
    "churn": churn.SUBJECT,
    "idle": idle.SUBJECT,
    "idl": idl.SUBJECT,
    "recovery": recovery.SUBJECT,
}
