"""Preparing 100,000 rules and their traffic must take under 10 s and 1 GB.

Each source is prepared in a fresh process, from loading the experiment to the finished pcap. The
peer is `ovs-ofctl parse-flows`, which only parses the same rules.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RULES, MOST_SECONDS, MOST_MB = 100_000, 10, 1000


def prepare(setting: str) -> None:
    from ovslab.drivers import frames
    from ovslab.lab.installation import Installation
    from ovslab.suite.plan import load_plan
    from ovslab.workloads.classifier import load

    workload = load_plan("classifier", setting.split()).workload
    workload.check_against(Installation.find())
    ready = load.prepare(workload)
    assert len(ready.table.rules) >= RULES and b"".join(frames.as_pcap(ready.loop))
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def sources(folder: Path) -> dict[str, str]:
    from ovslab.importers.rules.generator import generate

    rules = generate(RULES, 64, 1).rules
    statistics = " cookie=0x0, duration=5.1s, table=0, n_packets=0, n_bytes=0, idle_age=5,"
    texts = {
        "flow file": (rule.text for rule in rules),
        "dump-flows": (f"{statistics} {rule.identity} actions=output:2" for rule in rules),
        "add-flow lines": (f'ovs-ofctl add-flow br0 "{rule.text}"' for rule in rules),
        "ClassBench": (
            f"@10.{n >> 16}.{n >> 8 & 255}.{n & 255}/32\t192.0.2.0/24\t0 : 65535\t"
            f"{n % 60000} : {n % 60000}\t0x06/0xFF\t0x0000/0x0000"
            for n in range(RULES)
        ),
    }
    generated = f"workload.generate.rules={RULES}"
    settings = {"generated": generated, "generated, Zipf": f"{generated} workload.traffic=zipf"}
    for number, (name, lines) in enumerate(texts.items()):
        (folder / str(number)).write_text("\n".join(lines) + "\n")
        settings[name] = f"workload.rules={folder / str(number)}"
    return settings


def timed(*argv: object) -> tuple[float, str]:
    start = time.monotonic()
    done = subprocess.run(list(map(str, argv)), stdout=subprocess.PIPE, text=True, check=True)
    return time.monotonic() - start, done.stdout


def main() -> int:
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        settings = sources(Path(folder))
        peer, _ = timed("ovs-ofctl", "parse-flows", Path(folder, "0"))
        print(f"{'ovs-ofctl parse-flows':22}{peer:6.2f} s")
        for name, setting in settings.items():
            seconds, megabytes = timed(sys.executable, "-m", __spec__.name, setting)
            print(f"{name:22}{seconds:6.2f} s  ×{seconds / peer:<5.1f}{float(megabytes):5.0f} MB")
            missed |= seconds >= MOST_SECONDS or float(megabytes) >= MOST_MB
    print(f"target: under {MOST_SECONDS} s and {MOST_MB} MB: {'MISSED' if missed else 'met'}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(prepare(sys.argv[1]) if sys.argv[1:] else main())
