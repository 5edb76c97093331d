import pytest

from toolrelay.catalog.catalog import load_catalog


def entry_with(tmp_path, column, cell):
    (tmp_path / "f.csv").write_text(f"name;method;endpoint;{column}\nf;GET;https://x.example;{cell}\n")
    [entry] = load_catalog(tmp_path).entries
    return entry


@pytest.mark.parametrize(
    ("column", "cell", "value"),
    [("timeout", "2,5", 2.5), ("timeout", "0,125", 0.125), ("retries", "3,0", 3), ("description", "2,5", "2,5")],
)
def test_a_decimal_comma_in_a_column_of_numbers(tmp_path, column, cell, value):
    assert getattr(entry_with(tmp_path, column, cell).function.spec, column) == value


@pytest.mark.parametrize(
    ("column", "cell"), [("timeout", "1,500"), ("maxConcurrency", "1,000"), ("maxConcurrency", "1.000")]
)
def test_a_number_that_reads_two_ways_is_refused(tmp_path, column, cell):
    assert f"is {cell}, which may mean thousands or decimals" in entry_with(tmp_path, column, cell).errors[0]
