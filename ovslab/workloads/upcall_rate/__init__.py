"""How many new flows a second a real switch can turn into packet-ins."""

from ovslab.workloads.upcall_rate.workload import UpcallRate

WORKLOAD = UpcallRate
