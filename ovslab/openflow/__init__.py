"""OpenFlow on the wire, and the peers we build from it."""
