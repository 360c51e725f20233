"""The pipelines that need only OpenFlow."""

from ovslab.workloads.pipeline.model import OUT, Pipeline, mac, network, protocol, routed_traffic

_ROUTED = f"dec_ttl,mod_dl_src:02:00:00:00:01:01,mod_dl_dst:02:00:00:00:01:02,{OUT}"
_BLOCKED_PORTS = (22, 23, 25, 111, 135, 445, 3306, 5432)
_METERS, _BACKENDS = 20, 100
_NESTED_TABLES = range(10, 70)
_PROTOCOLS = (  # What each flow matches, and how it is edited.
    ("arp,arp_op=1", ""),
    ("arp,arp_op=2,arp_tpa=10.0.0.1", ""),
    ("rarp", ""),
    ("ip,nw_proto=2", ""),  # IGMP
    ("ip,nw_proto=47", "dec_ttl,"),
    ("ip,nw_proto=50,nw_tos=32", "mod_nw_tos:64,"),
    ("sctp,tp_dst=2905", ""),
    ("tcp,tcp_flags=+syn-ack,tp_dst=80", "mod_tp_dst:8080,"),
    ("udp,tp_src=68,tp_dst=67", ""),
    ("icmp,icmp_type=3,icmp_code=4", ""),
    ("icmp6,icmp_type=130", ""),  # MLD
    ("icmp6,nw_ttl=255,icmp_type=133", ""),
    ("udp6,ipv6_dst=fd00::1", "set_field:fd00::2->ipv6_dst,"),
    ("sctp6,ipv6_label=7", "set_field:8->ipv6_label,"),
    ("mplsm,mpls_label=16", ""),
    ("dl_type=0x88f7", "mod_dl_src:02:00:00:00:01:01,"),
)


def _port_filter(six: str = "") -> list[str]:
    blocked = (f"{name}{six},tp_dst={port}" for name in ("tcp", "udp") for port in _BLOCKED_PORTS)
    drops = [f"priority=100,{match},actions=drop" for match in blocked]
    return [*drops, "priority=1,actions=goto_table:1"]


def wire(size: int) -> Pipeline:
    """From port to port, which a datapath can do without a look at the headers."""
    return Pipeline([f"in_port=1,actions={OUT}"], routed_traffic(size), any_stations=True)


def ipv4(size: int) -> Pipeline:
    """A filter, then routes by longest prefix. Host routes lie beside the networks in use."""
    rules = [*_port_filter(), "priority=90,ip,nw_src=192.0.2.0/24,actions=drop"]
    rules.append("table=1,priority=8,ip,nw_dst=10.0.0.0/8,actions=drop")
    for n in range(size):
        rules.append(f"table=1,priority=25,ip,nw_dst={network(n)}/25,actions={_ROUTED}")
        rules.append(f"table=1,priority=32,ip,nw_dst={network(n, 200)},actions=drop")
    traffic = [f"{protocol(n)},nw_src=172.16.0.0/16,nw_dst={network(n)}/25" for n in range(size)]
    return Pipeline(rules, traffic)


def ipv6(size: int) -> Pipeline:
    """As `ipv4`, and with port security on neighbour discovery."""
    rules = [*_port_filter("6"), "priority=90,ipv6,ipv6_src=2001:db8:ffff::1,actions=drop"]
    soliciting = f"icmp6,nw_ttl=255,icmp_type=135,icmp_code=0,nd_sll={mac(1, 0)}"
    rules.append(f"priority=110,{soliciting},nd_target=fd00::1,actions={OUT}")
    for n in range(size):
        rules.append(f"table=1,priority=64,ipv6,ipv6_dst=fd00:0:{n:x}::/64,actions={_ROUTED}")
        rules.append(f"table=1,priority=128,ipv6,ipv6_dst=fd00:0:{n:x}:1::1,actions=drop")
    traffic = [
        f"{protocol(n, '6')},ipv6_src=fd01::/64,ipv6_dst=fd00:0:{n:x}::/64" for n in range(size)
    ]
    return Pipeline(rules, traffic)


def normal(size: int) -> Pipeline:
    """OVS's own learning switch, with half as many stations on each side."""
    stations = range(-(-size // 2))
    traffic = [
        f"{'arp' if n % 4 == 3 else protocol(n)},dl_src={mac(1, n // 2)},"
        f"dl_dst={mac(2, n % len(stations))}"
        for n in range(size)
    ]
    lessons = [f"udp,dl_src={mac(2, n)},dl_dst={mac(3, 0)}" for n in stations]
    return Pipeline(["actions=normal"], traffic, lessons=lessons)


def protocols(size: int) -> Pipeline:
    """Each protocol that OVS parses, by a rule that reads its fields or edits them.

    What the datapath cannot express, it leaves to an upcall for every packet.
    """
    rules, traffic = [], []
    for n in range(size):
        match, edit = _PROTOCOLS[n % len(_PROTOCOLS)]
        traffic.append(f"{match},dl_dst={mac(2, n)}")
        rules.append(f"{traffic[-1]},actions={edit}{OUT}")
    return Pipeline(rules, traffic)


def vlan_mpls(size: int) -> Pipeline:
    """Tags and labels are pushed, swapped and popped. What lay under a label is recirculated."""
    rules = [f"table=1,ip,actions={OUT}"]
    traffic = []
    for n in range(size):
        tag, label = f"dl_vlan={n + 1}", f"mpls,mpls_label={n + 16}"
        plain = f"ip,nw_dst={network(n)}/24"
        match, actions = (
            (tag, f"pop_vlan,{OUT}"),
            (tag, f"set_field:{4097 + n % 99}->vlan_vid,set_field:3->vlan_pcp,{OUT}"),
            (plain, f"push_vlan:0x8100,set_field:{4097 + n % 99}->vlan_vid,{OUT}"),
            (plain, f"push_mpls:0x8847,set_field:{n + 16}->mpls_label,{OUT}"),
            (label, f"set_field:{n + 17}->mpls_label,dec_mpls_ttl,{OUT}"),
            (f"{label},mpls_bos=1", "pop_mpls:0x0800,goto_table:1"),
        )[n % 6]
        rules.append(f"priority={10 + (match == tag)},{match},actions={actions}")
        traffic.append(match)
    return Pipeline(rules, traffic)


def groups(size: int) -> Pipeline:
    """A group for each ten networks: all, select by each method, indirect and fast failover.

    Every fifth network is a load balancer's, and shares one large select group.
    """

    def buckets(count: int, options: str = "") -> str:
        edits = (f"mod_dl_dst:{mac(2, n)}" for n in range(count))
        return ",".join(f"bucket={options}actions={edit},{OUT}" for edit in edits)

    by_default_hash = f"type=select,selection_method=hash,{buckets(16)}"
    kinds = (
        f"type=all,bucket=actions=mod_dl_src:{mac(1, 0)},{buckets(1)}",
        f"type=select,{buckets(16)}",
        f"type=select,selection_method=hash,fields(ip_dst=255.255.255.0),{buckets(16)}",
        by_default_hash,
        f"type=indirect,{buckets(1)}",
        f"type=fast_failover,bucket=watch_port:99,actions=output:99,{buckets(1, 'watch_port:2,')}",
    )
    table = [f"group_id={n},{kinds[n % len(kinds)]}" for n in range(-(-size // 10))]
    balancer = len(table)
    table.append(f"group_id={balancer},type=select,{buckets(_BACKENDS)}")
    rules, traffic = [], routed_traffic(size)
    for n in range(size):
        group = n // 10 if n % 5 else balancer
        rules.append(f"ip,nw_dst={network(n)}/24,actions=group:{group}")
        if table[group].endswith(by_default_hash):  # It hashes addresses and TCP ports.
            ports = ",tp_src=1024,tp_dst=80" * traffic[n].startswith("tcp")
            traffic[n] = f"{protocol(n)},nw_src=172.16.0.1,nw_dst={network(n, 1)}{ports}"
    return Pipeline(rules, traffic, groups=table)


def actions(size: int) -> Pipeline:
    """The actions of ovs-actions(7) that the other pipelines leave out."""
    traffic = routed_traffic(size)
    rules = [
        f"table=1,actions={OUT}",
        "table=2,actions=write_actions(mod_dl_src:02:00:00:00:01:01)",
        # As between the logical switches and routers of one hypervisor.
        "table=3,ip,actions=ct_clear,resubmit(,4)",
        "table=4,ip,actions=clone(ct_clear,load:0->in_port,resubmit(,5))",
        "table=5,ip,actions=ct_clear,resubmit(,1)",
        # The first flow nests deeply on its way, which takes stack.
        f"priority=40000,ip,reg1=0,nw_dst={network(0)}/24,actions=goto_table:{_NESTED_TABLES[0]}",
        *(f"table={table},actions=clone(resubmit(,{table + 1}))" for table in _NESTED_TABLES),
        f"table={_NESTED_TABLES.stop},actions=load:1->reg1,resubmit(,0)",
    ]
    shuffles = ",".join(
        f"load:{r}->reg{r},move:reg{r}[0..15]->xxreg3[{8 * r}..{8 * r + 15}],push:reg{r},pop:reg9"
        for r in range(8)
    )
    for n in range(size):
        learned = "table=9,hard_timeout=3600,eth_type=0x800,ip_dst[8..31],load:in_port->reg0[0..15]"
        fixed, does = (
            ("", f"learn({learned}),resubmit(,9),{OUT}"),
            ("", f"meter:{1 + n % _METERS},{OUT}"),
            ("", f"{shuffles},load:2->reg0,output:reg0[0..15]"),
            ("", "multipath(eth_src,0,hrw,16,0,reg0[0..3]),note:00.01,goto_table:1"),
            ("", f"write_actions({OUT}),write_metadata:{n},goto_table:2"),
            ("", "ct(table=3)"),
            (
                "",
                f"set_queue:1,load:{n}->pkt_mark,pop_queue,check_pkt_larger(1400)->reg0[0],goto_table:1",
            ),
            ("", f"encap(nsh(md_type=1)),set_field:{n}->nsh_spi,encap(ethernet),{OUT}"),
            (",nw_src=172.16.0.1", f"mod_nw_src:192.0.2.1,{OUT}"),
            (",nw_tos=0", f"clone(mod_nw_tos:16,mod_nw_ecn:1,{OUT})"),
            # The datapath cannot undo these, and nothing that follows needs the packet as it was.
            ("", f"push:reg0,clone(ct(commit),{OUT}),pop:reg0"),
            ("", f"clone(push_vlan:0x8100,output(port=2,max_len=1500)),load:{n}->reg0"),
        )[n % 12]
        rules.append(f"ip,nw_dst={network(n)}/24,actions={does}")
        traffic[n] += fixed
    meters = [f"meter={n + 1},pktps,band=type=drop,rate=10000000" for n in range(_METERS)]
    return Pipeline(rules, traffic, meters=meters)


def ovn(size: int) -> Pipeline:
    """In the manner of OVN: a logical switch with stateful, conjunctive ACLs, and then a router.

    A frame passes 40 tables and is recirculated twice.
    """
    rules = []

    def rule(table: int, match: str, actions: str, priority: int = 100, then: bool = True) -> None:
        place = f"table={table},priority={priority},metadata={1 + (table > 30)}"
        onward = [f"resubmit(,{table + 1})"] * then
        rules.append(f"{place},{match},actions={','.join(filter(None, [actions, *onward]))}")

    rules.append("in_port=1,actions=load:1->metadata,load:7->reg13,resubmit(,8)")
    for table in (*range(8, 28), *range(32, 50)):
        rule(table, "", "", priority=0)
    rule(12, "ip", "ct(table=13,zone=reg13[0..15])", then=False)
    rule(14, "ct_state=+trk+inv", "drop", priority=200, then=False)
    rule(14, "conj_id=1,ip", "load:1->reg0[1]")
    rule(14, "ip", "drop", priority=1, then=False)
    rule(18, "ip,reg0=2/2", "ct(commit,zone=reg13[0..15],exec(load:0->ct_label[0]))")
    rule(28, "", "clone(ct_clear,load:2->metadata,load:9->reg11,resubmit(,32))", then=False)
    rule(35, "ip", "ct(table=36,zone=reg11[0..15],nat)", then=False)
    rule(44, "ip", "check_pkt_larger(1414)->reg9[1]")
    rule(50, "", f"push:reg0,pop:reg1,{OUT}", then=False)
    for n in range(3):
        rule(14, protocol(n), "conjunction(1,2/2)", then=False)
    sources = [f"172.16.{port >> 8}.{port & 255}" for port in range(-(-size // 4))]
    for port, address in enumerate(sources):
        rule(8, f"dl_src={mac(1, port)}", f"load:{port}->reg14")
        rule(9, f"reg14={port},ip,nw_src={address}", "")
        rule(14, f"ip,nw_src={address}", "conjunction(1,1/2)", then=False)
    for n in range(size):
        rule(40, f"ip,nw_dst={network(n)}/24", f"dec_ttl,load:{n + 1}->reg15")
        rule(42, f"reg15={n + 1}", f"mod_dl_dst:{mac(2, n)}")
    traffic = [
        f"{protocol(n)},dl_src={mac(1, n // 4)},nw_src={sources[n // 4]},nw_dst={network(n)}/24"
        for n in range(size)
    ]
    return Pipeline(rules, traffic)
