import pytest

from wakeline.domain.monitors.housekeeping import only_tidies


@pytest.mark.parametrize(
    ("sql", "tidies"),
    [
        ("DELETE FROM raw.orders WHERE at < now() - 90", True),
        ("BEGIN; TRUNCATE orders; ANALYZE orders; COMMIT", True),
        ("INSERT INTO archive SELECT 1; ALTER TABLE orders CLUSTER BY (at)", True),
        ("CREATE TABLE IF NOT EXISTS orders (id int)", True),
        ("DELETE FROM orders; INSERT INTO orders SELECT * FROM staged", False),
        ("ALTER TABLE orders SWAP WITH orders_new", False),
        ("ALTER TABLE orders ADD PARTITION (day = '')", False),
        ("DELETE FROM log; CALL load_all()", False),
        ("SELECT * FROM staged", False),
    ],
)
def test_only_statements_that_load_nothing_are_housekeeping(sql, tidies):
    assert only_tidies([sql], "DW.RAW.ORDERS") == tidies
