description: With DPDK ports, linked to the installed DPDK, which must suit every commit.
dpdk: true
