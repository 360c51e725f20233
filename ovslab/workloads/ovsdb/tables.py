"""The schema of the database under test, and rows for it. Its shapes are those that OVN has."""

import json
from typing import Any

from ovslab.drivers.ovsdb import Operation, insert, map_of, set_of, uuid

DATABASE = "Lab"
ZONES = 100
_WIDE_COLUMNS, _UNUSED_TABLES = 100, 30
_PORT_COLUMNS = 14  # A logical port has about as many, most of them empty.


def _many(key: Any, value: Any = None, most: int | str = "unlimited") -> dict[str, Any]:
    return {"key": key, "min": 0, "max": most, **({"value": value} if value else {})}


def _reference(table: str, strength: str = "strong") -> dict[str, str]:
    return {"type": "uuid", "refTable": table, "refType": strength}


_STRINGS, _PAIRS, _WEAK = _many("string"), _many("string", "string"), _reference("Item", "weak")
_WIDE_TYPES = ("integer", "string", "real", "boolean", "uuid", _STRINGS, _PAIRS)
_COLUMNS: dict[str, dict[str, Any]] = {
    DATABASE: {"external_ids": _PAIRS, "listeners": _many(_reference("Listener"))},
    "Listener": {"target": "string", "inactivity_probe": _many("integer", most=1)},
    "Item": {
        **dict.fromkeys(["name", "note"], "string"),
        **dict.fromkeys(["zone", "serial", "count"], "integer"),
        "tags": _STRINGS,
        "options": _PAIRS,
    },
    "Wide": {f"c{n}": _WIDE_TYPES[n % len(_WIDE_TYPES)] for n in range(_WIDE_COLUMNS)},
    "Bag": {"count": "integer", "strings": _STRINGS, "numbers": _many("integer"), "pairs": _PAIRS},
    "Owner": {
        "count": "integer",
        "children": _many(_reference("Child")),
        "members": _many(_reference("Child", "weak")),
        "items": _many(_WEAK),
        "items_by_name": _many("string", _WEAK),
    },
    "Child": {
        "name": "string",
        "next": _many(_reference("Child"), most=1),
        **{f"option{n}": _STRINGS for n in range(_PORT_COLUMNS)},
    },
    **{f"Unused{n}": {"name": "string", "options": _PAIRS} for n in range(_UNUSED_TABLES)},
}
_INDEXES = {"Item": [["name"], ["zone", "serial"]], "Child": [["name"]]}
_COLLECTED = ("Listener", "Child")  # A row that nothing refers to is deleted.


def schema(revision: int = 0) -> dict[str, Any]:
    """Each revision has one more column in every table."""
    added = {f"added{n}": _STRINGS for n in range(revision)}
    tables = {
        table: {
            "columns": {name: {"type": kind} for name, kind in (columns | added).items()},
            "indexes": _INDEXES.get(table, []),
            "isRoot": table not in _COLLECTED,
        }
        for table, columns in _COLUMNS.items()
    }
    return {"name": DATABASE, "version": f"1.{revision}.0", "tables": tables}


def schema_text() -> str:
    return json.dumps(schema())


def name(n: int) -> str:
    """They sort in another order than they are made."""
    return f"name-{n * 40503 % 65536:04x}-{n}"


def address(n: int) -> str:
    return f"10.{n >> 16 & 255}.{n >> 8 & 255}.{n & 255}"


def item(n: int) -> dict[str, Any]:
    return {
        "name": name(n),
        "zone": n % ZONES,
        "serial": n,
        "tags": set_of([address(n), "router"]),
        "options": map_of({"chassis": f"node-{n % ZONES}", "id": str(n)}),
    }


def insert_item(n: int) -> Operation:
    return insert("Item", item(n), n)


def insert_wide(n: int) -> Operation:
    values = (n, name(n), n + 0.37, True, uuid(n), set_of("ab"), map_of({"key": address(n)}))
    return insert("Wide", {f"c{c}": values[c % len(values)] for c in range(_WIDE_COLUMNS)}, n)
