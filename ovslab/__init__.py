"""Find latency and upcall regressions in Open vSwitch."""
