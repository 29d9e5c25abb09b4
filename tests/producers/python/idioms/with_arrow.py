import csv
import os

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake


def computes_a_column(s):
    """id, twice = amount"""
    table = pq.read_table(s.parquet)
    table = table.append_column("twice", pc.multiply(table["amount"], 2))
    pq.write_table(table.filter(pc.field("status") == "note").select(["id", "twice"]), s.out)


def replaces_a_column(s):
    """note"""
    table = pyarrow.csv.read_csv(s.csv)
    table = table.set_column(table.schema.get_field_index("note"), "note", pc.utf8_upper(table.column("note")))
    pq.write_table(table.sort_by([("day", "descending")]).select(["note"]), s.out)


def groups_and_renames(s):
    """state = status, total = amount"""
    out = pq.read_table(s.parquet).group_by("status").aggregate([("amount", "sum")])
    pq.write_table(out.select(["status", "amount_sum"]).rename_columns(["state", "total"]), s.out)


def joins(s):
    """id, email"""
    out = pq.read_table(s.parquet).join(pq.read_table(s.customers), "customer_id")
    pq.write_table(pa.table({"id": out["id"], "email": out["email"]}), s.out)


def scans_a_dataset(s):
    """id"""
    pq.write_table(ds.dataset(s.parquet).to_table(columns=["id"], filter=ds.field("amount") > 3), s.out)


def filters_as_it_reads(s):
    """id"""
    pq.write_table(pq.read_table(s.parquet, columns=["id"], filters=[("status", "=", "paid")]), s.out)


def writes_in_batches(s):
    """id"""
    with pq.ParquetWriter(s.out, pa.schema([("id", pa.int64())])) as writer:
        for batch in pq.ParquetFile(s.parquet).iter_batches(2):
            writer.write_batch(batch.select(["id"]))


def loops_over_dicts(s):
    """key = id"""
    rows = [{"key": row["id"]} for row in pq.read_table(s.parquet).to_pylist()]
    pq.write_table(pa.Table.from_pylist(rows), s.out)


def overwrites_delta_and_its_schema(s):
    """id, customer_id, amount, status, day, note"""
    write_deltalake(s.out_delta, DeltaTable(s.delta).to_pyarrow_table(), mode="overwrite", schema_mode="overwrite")


def overwrites_delta(s):
    """id, customer_id, amount, status, day, note"""
    write_deltalake(s.out_delta, pa.Table.from_pandas(DeltaTable(s.delta).to_pandas()), mode="overwrite")


def merges_the_schema_and_partitions(s):
    """id, customer_id, amount, status, day, note"""
    table = pa.Table.from_pandas(pd.read_csv(s.csv), preserve_index=False)
    write_deltalake(s.out_delta, table, mode="append", schema_mode="merge", partition_by=["day"])


def reads_part_of_delta(s):
    """id"""
    DeltaTable(s.delta).to_pandas(columns=["id"], filters=[("status", "=", "paid")]).to_parquet(s.out)


def merges_into_delta(s):
    """key = id, total = amount"""
    if not os.path.exists(s.out_delta):
        DeltaTable.create(s.out_delta, pa.schema([("key", pa.int64()), ("total", pa.float64())]))
    merger = DeltaTable(s.out_delta).merge(pq.read_table(s.parquet), "t.key = s.id", source_alias="s", target_alias="t")
    merger = merger.when_matched_update({"total": "s.amount"}, predicate="s.status = 'note'")
    merger.when_not_matched_insert({"key": "s.id", "total": "s.amount"}).execute()


def duckdb_reads_variables(s):
    """country, total = amount"""
    sales, buyers = pd.read_parquet(s.parquet), pq.read_table(s.customers)  # noqa: F841
    text = "SELECT country, sum(amount) AS total FROM sales JOIN buyers USING (customer_id) GROUP BY 1"
    duckdb.sql(text).df().to_parquet(s.out)


def duckdb_reads_files(s):
    """id, email"""
    text = f"SELECT id, email FROM read_csv('{s.csv}', header = true) o JOIN '{s.customers}' c USING (customer_id)"
    duckdb.connect().execute(f"COPY ({text}) TO '{s.out}' (FORMAT parquet)")


def duckdb_is_given_a_path(s):
    """id"""
    duckdb.connect().execute("SELECT * FROM read_parquet(?) WHERE amount > ?", [s.parquet, 1]).df()[["id"]].to_parquet(
        s.out
    )


def duckdb_keeps_a_table(s):
    """id, customer_id, amount, status, day"""
    with duckdb.connect() as connection:
        connection.register("sales", DeltaTable(s.delta).to_pyarrow_dataset())
        connection.execute("CREATE TABLE kept AS SELECT * EXCLUDE (note) FROM sales")
        connection.table("kept").write_parquet(s.out)


def duckdb_chains_relations(s):
    """status, total = amount"""
    sales = duckdb.read_parquet(s.parquet).filter("id > 1")
    sales.aggregate("status, sum(amount) AS total", "status").order("total").limit(5).to_parquet(s.out)


def duckdb_fetches_rows(s):
    """key = customer_id. Unknown: id customer_id"""
    rows = duckdb.sql(f"SELECT * FROM '{s.parquet}'").fetchall()
    pd.DataFrame({"key": [row[1] for row in rows]}).to_parquet(s.out)


def uses_the_csv_module(s):
    """key = id, total = amount"""
    with open(s.csv) as source, open(s.out_csv, "w") as target:
        writer = csv.DictWriter(target, ["key", "total"])
        for row in csv.DictReader(source):
            writer.writerow({"key": row["id"], "total": float(row["amount"])})


def reads_lines(s):
    """-. Unknown: *"""
    with open(s.csv) as source, open(s.out_csv, "w") as target:
        target.writelines(line.split(",")[5] for line in source)


def merges_everything_into_delta(s):
    """id, customer_id, amount, status, day, note"""
    rows = pq.read_table(s.parquet)
    if not os.path.exists(s.out_delta):
        DeltaTable.create(s.out_delta, rows.schema)
    merger = DeltaTable(s.out_delta).merge(rows, "t.id = s.id", source_alias="s", target_alias="t")
    merger.when_matched_update_all().when_not_matched_insert_all().execute()


def casts_to_a_schema(s):
    """id, amount"""
    schema = pa.schema([("id", pa.int32()), ("amount", pa.float32())])
    pq.write_table(pa.Table.from_pandas(pd.read_csv(s.csv), schema=schema), s.out)


def duckdb_runs_a_script(s):
    """status, total = amount"""
    connection = duckdb.connect()
    connection.execute(f"CREATE VIEW sales AS FROM read_parquet(['{s.parquet}']); CREATE TEMP TABLE t AS FROM sales")
    out = connection.sql("SELECT status, sum(amount) AS total FROM t GROUP BY ALL").pl()
    write_deltalake(s.out_delta, out.to_arrow(), mode="overwrite")


def duckdb_joins_relations(s):
    """id, email"""
    sales, buyers = duckdb.read_csv(s.csv).set_alias("a"), duckdb.read_parquet(s.customers).set_alias("b")
    sales.join(buyers, "a.customer_id = b.customer_id").project("id, email").df().to_parquet(s.out)


def duckdb_reads_a_relation(s):
    """id"""
    paid = duckdb.sql(f"SELECT * FROM '{s.csv}' WHERE status = 'paid'")  # noqa: F841
    duckdb.sql("SELECT id FROM paid").write_parquet(s.out)


def writes_rows_with_the_csv_module(s):
    """key = id, total = amount"""
    with open(s.out_csv, "w") as target:
        writer = csv.writer(target)
        writer.writerow(["key", "total"])
        for row in pq.read_table(s.parquet).to_pylist():
            writer.writerow([row["id"], row["amount"]])


def finds_positions_in_the_header(s):
    """-. Unknown: *"""
    with open(s.csv) as source:
        header, *rows = csv.reader(source)
    print([row[header.index("amount")] for row in rows])


def unpacks_the_csv_modules_rows(s):
    """key = id"""
    with open(s.csv) as source:
        reader = csv.reader(source)
        next(reader)
        keys = [key for key, _, _, _, _, _ in reader]
    pd.DataFrame({"key": keys}).to_parquet(s.out)


def concatenates_batches(s):
    """id, customer_id, amount, status, day, note"""
    batches = list(ds.dataset(s.parquet).to_batches())
    pq.write_table(pa.concat_tables([pa.Table.from_batches(batches)]), s.out)
