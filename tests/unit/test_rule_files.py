"""Rule files in the forms that people have them."""

import contextlib
import subprocess
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ovslab.errors import InputError
from ovslab.importers.rules.arithmetic import value_of
from ovslab.importers.rules.classbench import port_prefixes
from ovslab.importers.rules.generator import generate
from ovslab.importers.rules.matches import parse_match
from ovslab.importers.rules.model import by_rank
from ovslab.importers.rules.reading import is_rule_file, parse_rules, read_rules

FLOWS = [
    "priority=20,dl_type=0x0800,nw_proto=17,nw_src=10.1.2.3,nw_dst=10.4.5.6,udp_dst=4369,actions=output:12",
    "priority=10,dl_type=0x0800,nw_proto=6,nw_src=10.1.2.0/24,actions=mod_dl_dst:02:00:00:00:00:09,output:2",
    "priority=5,ip,actions=drop",
]  # fmt: skip


def texts(text):
    return [rule.text for rule in parse_rules(text, "f").rules]


def fault(text):
    with pytest.raises(InputError) as raised:
        parse_rules(text, "f")
    return str(raised.value)


def each(template):
    return "".join(template.replace("FLOW", flow) + "\n" for flow in FLOWS)


@pytest.mark.parametrize(
    "template",
    [
        "FLOW",
        "  FLOW   # why\n",
        "add FLOW",
        "```\n\x1b[32mFLOW\x1b[0m\n```",
        '"FLOW"',
        "add-flow br0 FLOW",
        'ovs-ofctl add-flow br0 "FLOW"',
        "$ sudo ./utilities/ovs-ofctl -O OpenFlow13 add-flow br0 'FLOW'",
        "ovs-ofctl add-flow -O OpenFlow13 br0 FLOW",
        "ovs-ofctl add-flow br0 FLOW -O OpenFlow13 > /dev/null",
        "root@box:~# ovs-ofctl add-flow br0 FLOW",
        "[me@box ovs]$ ovs-ofctl add-flow br0 FLOW;",
        "# ovs-ofctl add-flow br0 FLOW",
        "mininet> sh ovs-ofctl add-flow s1 FLOW",
        "mininet> dpctl add-flow FLOW",
        "> > ovs-ofctl add-flow br0\xa0“FLOW”",
        "$OFCTL add-flow $BR \\\n    FLOW",
        "ovs-ofctl add-flow br0\nFLOW",
        'echo "FLOW" >> table.txt',
    ],
)
def test_every_way_to_write_a_rule_gives_the_same_table(template):
    assert texts(each(template)) == FLOWS
    assert is_rule_file(each(template))


@pytest.mark.parametrize("template", ["FLOW", "add-flow br0 FLOW", 'ovs-ofctl add-flow br0 "FLOW"'])
@pytest.mark.parametrize("mark", ["", "> "])
def test_a_mail_program_may_cut_lines_at_any_usual_column(template, mark):
    for width in range(62, 101):
        lines = each(template).splitlines()
        cut = [line[at : at + width] for line in lines for at in range(0, len(line), width)]
        assert texts("".join(f"{mark}{line}\n" for line in cut)) == FLOWS, width


def test_a_mail_program_may_wrap_at_spaces():
    for width in range(62, 81):
        lines = each('sudo ovs-ofctl add-flow br0 "FLOW"').replace(",", ", ").splitlines()
        wrapped = [part for line in lines for part in textwrap.wrap(line, width)]
        found = texts("\n".join(wrapped))
        assert [text.replace(", ", ",") for text in found] == FLOWS, width


def test_words_around_a_paste_are_passed_over_and_named():
    mail = f"Hi,\n\nfor use in the test, take these:\n\n{each('add-flow br0 FLOW')}Thanks,\nA.\n"
    table = parse_rules(mail, "f")
    assert [rule.text for rule in table.rules] == FLOWS
    assert [rule.line for rule in table.rules] == [5, 6, 7]
    assert "lines 1, 3, 8, 9" in table.notes[0]


def test_a_commented_command_is_no_rule_beside_real_ones():
    assert texts(f"# ovs-ofctl add-flow br0 arp,actions=drop\n{each('add-flow br0 FLOW')}") == FLOWS


def test_dump_flows_output_loses_its_statistics_and_timeouts():
    table = parse_rules(
        "$ sudo ovs-ofctl dump-flows br0\n"
        "OFPST_FLOW reply (OF1.3) (xid=0x2): flags=[more]\n"
        " cookie=0x2a, duration=9.8s, table=0, n_packets=7, n_bytes=420, idle_timeout=10, "
        'send_flow_rem priority=7,tcp,in_port="s1-eth1",tp_dst=80 actions=goto_table:3\n'
        " cookie=0x0, duration=9.8s, table=3, n_packets=0, n_bytes=0,\n"
        "idle_age=9, priority=0\nactions=CONTROLLER:65535\n",
        "f",
    )
    assert [rule.text for rule in table.rules] == [
        'priority=7,in_port="s1-eth1",tcp,tp_dst=80,actions=goto_table:3',
        "table=3,priority=0,actions=CONTROLLER:65535",
    ]
    assert table.notes == ["f: timeouts were left out, so rules stay (line 3)."]


@pytest.mark.parametrize(
    "loop",
    [
        "for i in $(seq 1 3); do ovs-ofctl add-flow br0 ip,nw_src=10.0.0.$i,action=2; done",
        'for i in `seq 3`\ndo\n  ovs-ofctl add-flow br0 "ip,nw_src=10.0.0.${i},action=2"\ndone',
        "for i in {0..4..2}; do\n add-flow br0 ip,nw_src=10.0.0.$((i / 2 + 1)),action=2\ndone",
        "for ((i = 1; i <= 3; i++)); do add-flow br0 'ip,nw_src=10.0.0.'$i',action=2'; done",
        "N=3\nNET=10.0.0\nfor i in $(seq 1 1 $N); do echo ip,nw_src=$NET.$i,action=2; done > f",
        "for i in 1 2 3; do\nadd-flow br0 ip,nw_src=10.0.0.$i,action=2 &\ndone",
        "> for i in $(seq 1 3); do ovs-ofctl add-flow br0\n> ip,nw_src=10.0.0.$i,action=2;\n> done",
        "for i in $(seq 1 3); do sudo /usr/local/bin/ovs-ofctl\nadd-flow br0 ip,nw_src=10.0.0.$i,action=2\ndone",  # noqa: E501
        "for i in $(seq 1 3)\nadd-flow br0 ip,nw_src=10.0.0.$i,action=2\ndone",
    ],
)
def test_loops_are_unrolled(loop):
    assert texts(loop) == [f"priority=32768,ip,nw_src=10.0.0.{n},actions=2" for n in (1, 2, 3)]


def test_loops_nest():
    inner = "for b in $(seq $a 2); do add-flow br0 ip,nw_src=10.0.$a.$b,action=2; done"
    rules = parse_rules(f"for a in 1 2; do\n{inner}\ndone", "f").rules
    assert [rule.match[-3:] for rule in rules] == ["1.1", "1.2", "2.2"]


def test_nothing_in_a_file_is_run(tmp_path):
    assert "we run none" in fault("add-flow br0 ip,nw_src=$(touch ran),action=2")
    assert texts(f"X=$(touch ran)\ntouch ran\n{each('add-flow br0 FLOW')}") == FLOWS
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("ip,actions=drop\nip,nw_src=10.0.0.300,actions=drop", "f:2: nw_src=10.0.0.300 has no"),
        ("tcp,tp_dst=70000,actions=drop", "f:1: tp_dst=70000 must lie from 0 to 65535"),
        ("ip,nw_src=1.2.3.4/33,actions=drop", "longer than 32 bits"),
        ("priority=70000,actions=drop", "f:1: priority is"),
        ("ip,nw_src=1.1.1.1\nip,nw_dst=1.1.1.2,actions=drop", 'f:1: "ip,nw_src=1.1.1.1" has no'),
        (f"{FLOWS[0].partition(',actions')[0]}\n{FLOWS[1]}", "f:1: priority is given twice"),
        ("ip,actions=drop\noops\narp,actions=drop", 'f:2: "oops" is no rule'),
        ("ip,actions=drop\nadd-flow br0 arp", 'f:2: "arp" has no actions'),
        ("ip,actions=drop\ndelete ip", "f:2: \"delete\" edits a table"),
        ("add-flow a ip,actions=drop\nadd-flow b arp,actions=drop", 'second switch ("b")'),
        ("add-flow a ip,actions=drop\novs-ofctl del-flows a", "f:2: del-flows edits"),
        ("*** s1 ----\nip actions=drop\n*** s2 ----\narp actions=drop", "f:3: the flows of"),
        ("for i in $(seq 3); do\nadd-flow a ip,actions=drop", 'f:1: this loop has no "done"'),
        ("for i in $(ls); do add-flow a ip,actions=drop; done", "we run none"),
        ("for i in 1 2; do add-flow a 'ip,nw_src=1.1.1.$i,actions=2'; done", "single quotes"),
        ("add-flow a ip,nw_src=$IP,actions=drop", "$IP has no plain value"),
        ("while [ $i -lt 3 ]; do add-flow a ip,actions=drop; done", "only `for` is read"),
        ("recirc_id(0),in_port(3),eth_type(0x0800), packets:1, actions:2", "datapath flow"),
        ("# nothing\n", "holds no rule"),
        ("@1.2.3.4/32 5.6.7.8/32 9 : 3 0 : 1 0x06/0xFF", "f:1: 9 : 3 is no port range"),
        ("@1.2.3.4/32 5.6.7.8/32 0 : 3 0 : 1 0x06/0xFF\n@1.2.3.4/32 5.6", "f:2:"),
        ("@1.2.3.4/32 5.6.7.8/32 0 : 3 0 : 1 0x06/0x0F", "cannot match the protocol"),
    ],
)  # fmt: skip
def test_a_fault_is_named_with_its_line(text, said):
    assert said in fault(text)


@pytest.mark.parametrize(
    "text",
    [
        "for i in $(seq 1 999999999999); do add-flow a ip,actions=drop; done",
        "for i in {1..9999}; do for j in {1..9999}; do sleep 1; done; done",
        "for i in 1; do " * 50 + "done; " * 50,
        "ip," * 100_000 + "actions=drop",
        'add-flow a "ip,\n' + "nw_src=1.1.1.1,\n" * 100_000,
        "@0.0.0.0/0 0.0.0.0/0 1 : 65534 1 : 65534 0x00/0x00\n" * 5000,
    ],
    ids=range(6),
)
def test_input_past_a_limit_is_refused(text):
    assert "limit" in (said := fault(text)) or "never ends" in said


WORDS = ["for i in ", "do ", "done", "add-flow b ", "ip", "actions=", "$((", "seq ", "1", "echo "]


@given(st.lists(st.sampled_from([*"\n\"'$();,=#>\\ @{}`", "1.1.1.1/8 ", *WORDS])))
def test_any_text_gives_a_table_or_a_message(words):
    try:
        assert parse_rules("".join(words), "f").rules
    except InputError as error:
        assert str(error).startswith("f:")


def test_a_field_without_its_protocol_is_pointed_out():
    notes = parse_rules("arp,actions=drop\nip,tp_dst=80,actions=drop", "f").notes
    assert len(notes) == 1 and "ignores tp_dst" in notes[0] and "(line 2)" in notes[0]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (path := tmp_path / "f").write_text(each("FLOW"), encoding="utf-16", newline="\r\n")
    assert [rule.text for rule in read_rules(path).rules] == FLOWS


def test_classbench_filters_keep_their_order_and_expand_their_ranges():
    table = parse_rules(
        "@10.0.0.0/8\t10.1.2.3/32\t0 : 65535\t80 : 82\t0x06/0xFF\t0x0000/0x0200\t\n"
        "@0.0.0.0/0\t10.1.2.0/24\t53 : 53\t0 : 65535\t0x00/0x00\t0x0000/0x0000\t\n"
        "@0.0.0.0/0\t0.0.0.0/0\t0 : 65535\t7 : 7\t0x2f/0xFF\t0x0000/0x0000\t\n",
        "f",
    )
    assert table.read == 3
    assert [rule.identity for rule in table.rules] == [
        "priority=3,tcp,nw_src=10.0.0.0/8,nw_dst=10.1.2.3/32,tp_dst=0x50/0xfffe",
        "priority=3,tcp,nw_src=10.0.0.0/8,nw_dst=10.1.2.3/32,tp_dst=82",
        "priority=2,tcp,nw_dst=10.1.2.0/24,tp_src=53",
        "priority=2,udp,nw_dst=10.1.2.0/24,tp_src=53",
        "priority=1,ip,nw_proto=47",
    ]
    assert ["(line 2)" in table.notes[0], "(line 3)" in table.notes[1]] == [True, True]


@given(st.integers(0, 65535), st.integers(0, 65535))
def test_port_prefixes_tile_their_range(a, b):
    low, high = sorted([a, b])
    prefixes = port_prefixes(low, high)
    for value, mask in prefixes:
        assert value == low and value & mask == value
        low += 0x10000 - mask
    assert low == high + 1 and len(prefixes) <= 30


def test_priorities_never_rise_nor_leave_their_range():
    priorities = [by_rank(index, 100_000) for index in range(100_000)]
    assert priorities == sorted(priorities, reverse=True)
    assert (priorities[0], priorities[-1]) == (65535, 1)


@pytest.mark.parametrize(("count", "masks"), [(10, 16), (500, 1), (3000, 700)])
def test_the_generator_gives_the_rules_and_masks_asked_for(count, masks):
    headers = [parse_match(rule.match).header for rule in generate(count, masks, 1).rules]
    assert len({frozenset(header.items()) for header in headers}) == count
    shapes = {frozenset((name, mask) for name, (_, mask) in h.items()) for h in headers}
    assert len(shapes) == min(count, masks)


def test_the_seed_decides_the_table():
    assert generate(50, 8, 1) == generate(50, 8, 1) != generate(50, 8, 2)


def test_a_dump_leaves_out_the_switchs_own_rules():
    dump = "duration=9s, n_packets=0, n_bytes=0, priority=2,%sactions=drop\n"
    table = parse_rules(dump % "ip," + "table_id=254, " + dump % "recirc_id=0,", "f")
    assert len(table.rules) == 1 and "table 254" in table.notes[0]


sums = st.recursive(
    st.integers(-20, 20).map("({})".format) | st.just("n"),
    lambda parts: (
        st.tuples(parts, st.sampled_from([*"+-*/%&|^", "<<", ">>"]), parts).map(" ".join)
        | parts.map("({})".format)
    ),
    max_leaves=5,
)


@given(sums)
def test_a_sum_is_the_shells_or_is_refused(text):
    shell = subprocess.run(["bash", "-c", f"n=-7; echo $(({text}))"], capture_output=True)
    with contextlib.suppress(ValueError):
        assert b"%d\n" % value_of(text, lambda name: "-7") == shell.stdout


def test_a_remainder_has_the_sign_of_its_dividend():
    script = 'for i in 1 2 6; do ovs-ofctl add-flow b "priority=$((50+(i-4)%5)),actions=drop"; done'
    assert [rule.priority for rule in parse_rules(script, "f").rules] == [47, 48, 52]


@pytest.mark.parametrize(
    "body",
    ["((n++))", "let n+=1", "[ $i = 2 ] && continue", "break", "i=$((i+1))", "n=$((1_0))"],
)
def test_what_would_change_a_loops_rules_is_refused(body):
    rule = 'ovs-ofctl add-flow b "priority=$n,tcp,tp_dst=$i,actions=drop"'
    assert fault(f"n=1\nfor ((i=0; i<4; i++)); do\n{body}\n{rule}\ndone").startswith("f:")
