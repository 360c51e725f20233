"""The switch's OpenFlow channel and its leaks, from work that leaves it as it was."""

from ovslab.workloads.switch_churn.workload import SwitchChurn

WORKLOAD = SwitchChurn
