"""How fast a controller answers or programs simulated switches."""

from ovslab.workloads.controller_rate.workload import ControllerRate

WORKLOAD = ControllerRate
