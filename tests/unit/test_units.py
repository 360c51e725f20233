import pytest
from hypothesis import given
from hypothesis import strategies as st

from ovslab import units


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (units.parse_duration, "5ms", 0.005),
        (units.parse_duration, " 5 MS ", 0.005),
        (units.parse_duration, "2,5ms", 0.0025),
        (units.parse_duration, "250µs", 0.00025),
        (units.parse_duration, 0, 0),
        (units.parse_rate, "10Mbit", 1e7),
        (units.parse_rate, "10 mbps", 1e7),
        (units.parse_rate, "1.5 Gbit/s", 1.5e9),
        (units.parse_percent, "0.5 %", 0.5),
        (units.parse_size, "2GiB", 2**31),
    ],
)
def test_reads(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (units.parse_duration, 5, "needs a unit"),
        (units.parse_duration, "-1ms", "zero or more"),
        (units.parse_duration, "1,500ms", "ambiguous"),
        (units.parse_duration, "1e999s", "finite"),
        (units.parse_duration, True, "cannot read"),
        (units.parse_rate, "10MB/s", "bits per second"),
        (units.parse_rate, 10, "bits per second"),
        (units.parse_percent, 0.1, "percent sign"),
    ],
)
def test_refuses(parse, text, cause):
    with pytest.raises(ValueError, match=cause):
        parse(text)


@given(st.floats(1e-6, 1e6))
def test_what_we_write_reads_back(amount):
    assert units.parse_duration(units.format_duration(amount)) == pytest.approx(amount, rel=1e-6)
    assert units.parse_rate(units.format_rate(amount)) == pytest.approx(amount)


def test_numbers_keep_three_digits():
    values = [0.0123, 46.94, 99.99, 12345.6, None]
    assert [units.format_number(v) for v in values] == ["0.0123", "46.9", "100", "12,346", "–"]
