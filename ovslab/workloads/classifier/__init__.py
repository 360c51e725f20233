"""Packets per second through one bridge, against a rule table.

Outside the lab, `load` fits the table to the bridge and makes its traffic, once for all trials.
Inside, `trial` feeds both to the switch through `ports`, and `proof` checks the `counters`.
"""

from ovslab.workloads.classifier.workload import Classifier

WORKLOAD = Classifier
