"""What workloads send with: frames, pings, OpenFlow and OVSDB."""
