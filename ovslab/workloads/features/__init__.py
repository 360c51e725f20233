"""What the switch's database can turn on, and the commands with which operators look at it."""

from ovslab.workloads.features.workload import Features

WORKLOAD = Features
