"""Fields and actions of many kinds, each of which OVS parses, encodes and prints in its own way."""

_FIELDS = (
    "dl_src=02:00:00:00:00:{byte:02x},dl_dst=01:00:00:00:00:00/01:00:00:00:00:00",
    "dl_vlan={byte},dl_vlan_pcp=3",
    "nw_frag=no,nw_tos=16,nw_ecn=1,nw_ttl={byte}",
    "nw_frag=not_later,tp_dst={word}",
    "tp_src={word}/0xff00,tcp_flags=+syn-ack",
    "ct_state=+trk+est-rpl,ct_zone={word},ct_mark={byte}/0xff",
    "ct_state=+trk+new,ct_label={n:#x}0123456789abcdef01234567",
    "metadata={n},reg14={word},reg15={byte},reg10=1/1",
    "xxreg0={n:#x}fedcba9876543210,pkt_mark={n}",
    "in_port={port},tun_id={n},tun_src=192.0.2.{byte}",
    "conj_id={n}",
)
_ACTIONS = (
    "set_field:02:00:00:00:01:{byte:02x}->eth_dst,dec_ttl",
    "set_field:{word}->tcp_dst,set_field:192.0.2.{byte}->ip_src",
    "move:ip_src->reg1,push:reg1,pop:reg2,set_field:{n:#x}0123456789abcdef->xxreg1",
    "ct(commit,zone={word},nat(src=192.0.2.{byte}:1024-2047),exec(set_field:{n}->ct_mark))",
    "learn(table=9,idle_timeout=60,eth_type=0x800,ip_dst=ip_src,load:in_port->reg0[0..15])",
    "clone(ct_clear,set_field:{n}->metadata,resubmit(,8)),resubmit(,9)",
    "controller(userdata=00.00.00.{byte:02x}.00.00.00.00),note:00.00.00.00.00.{byte:02x}",
)


def _filled(texts: tuple[str, ...], n: int) -> str:
    return texts[n % len(texts)].format(n=n, byte=n % 256, word=n % 65536, port=10 + n % 100)


def fields(n: int) -> str:
    return _filled(_FIELDS, n)


def actions(n: int) -> str:
    return _filled(_ACTIONS, n)
