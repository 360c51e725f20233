"""The programs that a lab keeps running: OVS, and the controllers."""
