"""Statements for real engines to judge, over a few small tables."""

# ruff: noqa: E501
import re

TABLES = {
    "orders": "id int, customer_id int, amount int, status varchar(20), placed date, note varchar(20)",
    "customers": "id int, name varchar(20), email varchar(20), country varchar(20), tier int",
    "items": "order_id int, sku varchar(20), qty int, price int",
    "returns": "order_id int, sku varchar(20), qty int, price int",
    "totals": "k int, v int, remark varchar(20)",
}
NESTED = {
    "spark": "id int, tags array<string>, geo struct<city: string, lat: int>, lines array<struct<sku: string, n: int>>",
    "trino": "id int, tags array(varchar), geo row(city varchar, lat int), lines array(row(sku varchar, n int))",
}

_ORDERS = "FROM orders o JOIN customers c ON c.id = o.customer_id"
_QUERIES = f"""
SELECT id, amount FROM orders WHERE status = 'paid'
SELECT o.id, name {_ORDERS}
SELECT country, sum(amount) AS total {_ORDERS} GROUP BY country HAVING count(DISTINCT email) > 1
SELECT status, count(*) AS n FROM orders GROUP BY 1 ORDER BY 2 DESC
SELECT amount * 2 AS note FROM orders ORDER BY note
SELECT id FROM orders ORDER BY placed DESC LIMIT 5
SELECT id FROM customers c WHERE EXISTS (SELECT * FROM orders WHERE customer_id = c.id AND amount > 9)
SELECT id FROM orders WHERE id NOT IN (SELECT order_id FROM returns WHERE qty > 0)
SELECT id, (SELECT max(price) FROM items WHERE order_id = orders.id) AS top FROM orders
SELECT id, row_number() OVER (PARTITION BY customer_id ORDER BY placed) AS n FROM orders
SELECT sum(amount) OVER w AS running FROM orders WINDOW w AS (PARTITION BY status ORDER BY id)
WITH paid AS (SELECT * FROM orders WHERE status = 'paid') SELECT id, note FROM paid
WITH a AS (SELECT id, email, tier FROM customers), b AS (SELECT * FROM a) SELECT id FROM b
WITH orders AS (SELECT order_id AS id, qty AS amount FROM items) SELECT id, amount FROM orders
WITH t (p, q) AS (SELECT sku, price FROM items) SELECT q FROM t
SELECT x.id FROM (SELECT o.*, c.country {_ORDERS}) x WHERE x.note IS NULL
SELECT sku FROM items UNION SELECT name FROM customers
SELECT sku FROM (SELECT * FROM items UNION ALL SELECT * FROM returns) u
SELECT order_id FROM items EXCEPT SELECT order_id FROM returns
SELECT id FROM orders INTERSECT SELECT tier FROM customers
SELECT sku, i.qty - r.qty AS kept FROM items i LEFT JOIN returns r USING (order_id, sku)
SELECT CASE WHEN tier > 1 THEN email ELSE coalesce(name, 'none') END AS contact FROM customers
SELECT extract(year FROM placed) AS y, CAST(amount AS decimal(9, 2)) AS a FROM orders
SELECT a.id FROM orders a JOIN orders b ON a.customer_id = b.customer_id AND a.placed < b.placed
SELECT DISTINCT lower(trim(email)) AS e FROM customers WHERE name LIKE 'a%' OR tier BETWEEN 1 AND 2
SELECT count(*) AS n FROM items
SELECT name, sku FROM customers CROSS JOIN items WHERE tier = qty
SELECT * FROM customers WHERE tier > 0
SELECT c.*, o.amount {_ORDERS}
SELECT 'note' AS label, id AS amount FROM orders -- status
SELECT k FROM totals t, orders WHERE orders.id = t.k AND remark <> note
SELECT max(n) AS most FROM (SELECT count(sku) AS n FROM items GROUP BY order_id) counted
""".strip().splitlines()  # fmt: skip
_WRITES = f"""
INSERT INTO totals (k, v, remark) SELECT customer_id, sum(amount), max(note) FROM orders GROUP BY customer_id
INSERT INTO totals SELECT o.id, tier, name {_ORDERS}
INSERT INTO returns SELECT * FROM items WHERE qty < 0
INSERT INTO totals VALUES (1, 2, 'three')
INSERT INTO totals (k) SELECT order_id FROM items
""".strip().splitlines()  # fmt: skip
_OWN_QUERIES = {
    "mysql": """
SELECT status, sum(id) AS amount FROM orders GROUP BY status HAVING amount > 1
SELECT group_concat(sku ORDER BY price SEPARATOR ',') AS skus FROM items GROUP BY order_id
SELECT IF(tier > 1, `name`, "email") AS who FROM `customers` # country
SELECT date_format(placed, '%Y') AS y, sum(amount) AS total FROM orders GROUP BY y WITH ROLLUP
SELECT i.sku FROM items i STRAIGHT_JOIN orders o ON o.id = i.order_id WHERE o.placed > now() - INTERVAL i.qty DAY
WITH RECURSIVE up AS (SELECT id, tier FROM customers UNION SELECT c.id, c.tier FROM customers c JOIN up ON c.id = up.tier) SELECT id FROM up
SELECT json_extract(note, '$.amount') AS a FROM orders
""",
    "spark": """
SELECT ID, Amount FROM ORDERS WHERE Orders.Note IS NOT NULL
SELECT id, tag FROM events LATERAL VIEW explode(tags) t AS tag
SELECT line.sku FROM events LATERAL VIEW OUTER explode(lines) t AS line
SELECT geo.city, size(tags) AS n FROM events
SELECT geo.* FROM events
SELECT transform(lines, x -> x.n + id) AS ns FROM events
SELECT * EXCEPT (email) FROM customers
SELECT id FROM orders LEFT ANTI JOIN returns ON id = order_id
SELECT status, sum(amount) AS total FROM orders GROUP BY ALL
SELECT amount + 1 AS more, more * id AS most FROM orders
SELECT * FROM (SELECT customer_id, status, amount FROM orders) PIVOT (sum(amount) FOR status IN ('paid', 'open'))
SELECT /*+ COALESCE(1) */ id, "note" AS n FROM orders DISTRIBUTE BY customer_id SORT BY placed
SELECT s.a FROM (SELECT struct(name AS a, tier AS b) AS s FROM customers)
SELECT count(*) FILTER (WHERE tier > 1) AS n FROM customers GROUP BY CUBE (country, name)
""",
    "trino": """
SELECT ID, Amount FROM ORDERS WHERE Orders.Note IS NOT NULL
SELECT id, tag FROM events CROSS JOIN UNNEST(tags) AS t (tag)
SELECT t.sku, t.place FROM events CROSS JOIN UNNEST(lines) WITH ORDINALITY AS t (sku, n, place)
SELECT geo.city, cardinality(tags) AS n FROM events
SELECT transform(lines, x -> x.n + id) AS ns FROM events
SELECT e.geo.lat FROM events e WHERE contains(e.tags, 'a')
SELECT name, x.n FROM customers c CROSS JOIN LATERAL (SELECT count(note) AS n FROM orders WHERE customer_id = c.id) x
SELECT count(*) FILTER (WHERE tier > 1) AS n FROM customers GROUP BY GROUPING SETS ((country), (name))
SELECT array_agg(sku ORDER BY price) AS skus FROM items
SELECT date_trunc('month', placed) AS m, try_cast(note AS int) AS n FROM orders TABLESAMPLE BERNOULLI (50)
SELECT "id" FROM orders o JOIN (VALUES ('paid', 1)) AS v (status, rank) ON v.status = o.status
SELECT max_by(name, tier) AS best FROM customers
SELECT p FROM items AS renamed (o, s, q, p)
SELECT listagg(sku, ',') WITHIN GROUP (ORDER BY qty) AS skus FROM items
""",
}  # fmt: skip
_OWN_WRITES = {
    "mysql": """
UPDATE orders o JOIN customers c ON c.id = o.customer_id SET o.note = c.name WHERE c.tier > 1
UPDATE totals SET v = (SELECT sum(qty) FROM items WHERE order_id = k) ORDER BY remark LIMIT 3
DELETE i FROM items i JOIN orders o ON o.id = i.order_id WHERE o.status = 'void'
DELETE FROM orders WHERE placed < '2020-01-01'
INSERT INTO totals (k, v) SELECT id, amount FROM orders ON DUPLICATE KEY UPDATE v = VALUES(v), remark = 'again'
INSERT IGNORE INTO totals SET k = 1, v = 2
REPLACE INTO totals (k, remark) SELECT id, email FROM customers
""",
    "spark": """
INSERT OVERWRITE TABLE totals SELECT id, amount, note FROM orders
WITH t AS (SELECT id, tier FROM customers) INSERT INTO totals (k, v) SELECT * FROM t
INSERT OVERWRITE DIRECTORY '/tmp/judged' USING csv OPTIONS ('sep' '|') SELECT sku, qty FROM items
""",
    "trino": "",
}  # fmt: skip


def tables_of(engine):
    """Each table's columns, as they are defined."""
    tables = {name: columns.split(", ") for name, columns in TABLES.items()}
    if engine in NESTED:
        tables["events"] = re.split(r", (?=tags|geo|lines)", NESTED[engine])
    return tables


def statements_of(engine):
    queries = [*_QUERIES, *_OWN_QUERIES[engine].strip().splitlines()]
    return [
        *(f"CREATE TABLE made AS {query}" for query in queries),
        *_WRITES,
        *_OWN_WRITES[engine].strip().splitlines(),
    ]
