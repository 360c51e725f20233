"""One trial's world: namespaces, private OVS daemons, links, controllers."""
