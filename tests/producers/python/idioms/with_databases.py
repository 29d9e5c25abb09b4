import io
from contextlib import closing, contextmanager

import pandas as pd
import polars as pl
import psycopg
import psycopg2
import psycopg2.extras
import sqlalchemy as sa
from psycopg.rows import dict_row
from sqlalchemy import orm


@contextmanager
def _engine(s, driver="psycopg2"):
    with sa.create_engine(
        s.url.replace("postgresql", f"postgresql+{driver}"), poolclass=sa.pool.NullPool
    ).begin() as connection:
        yield connection


def _fetch(s, text):
    with psycopg.connect(s.url, row_factory=dict_row) as connection:
        return connection.execute(text).fetchall()


def pandas_picks_from_a_star(s):
    """id, domain = note"""
    with _engine(s) as connection:
        df = pd.read_sql("SELECT * FROM orders WHERE status <> 'secret'", connection)
    df["domain"] = df["note"].str.upper()
    df[["id", "domain"]].to_parquet(s.out)


def pandas_reads_a_table_by_name(s):
    """id, customer_id, amount, status, day, note"""
    with _engine(s, "psycopg" if sa.__version__ >= "2" else "psycopg2") as connection:
        pd.read_sql_table("orders", connection).to_parquet(s.out)


def pandas_appends_to_a_table(s):
    """id, total = amount"""
    df = pd.read_parquet(s.parquet).rename(columns={"amount": "total"})[["id", "total"]]
    with _engine(s) as connection:
        df.to_sql("report", connection, if_exists="append", index=False)


def polars_reads_a_query(s):
    """key = id"""
    with psycopg.connect(s.url) as connection:
        pl.read_database("SELECT id AS key, amount FROM orders", connection).select("key").write_parquet(s.out)


def runs_one_statement(s):
    """id, total = amount"""
    with psycopg.connect(s.url) as connection:
        connection.execute("INSERT INTO report (id, total) SELECT id, amount FROM orders WHERE day > %s", ["2026"])


def uses_rows_by_name(s):
    """key = id, country"""
    countries = {row["customer_id"]: row["country"] for row in _fetch(s, "SELECT * FROM customers")}
    rows = [{"key": row["id"], "country": countries[row["customer_id"]]} for row in _fetch(s, "SELECT * FROM orders")]
    pd.DataFrame(rows).to_parquet(s.out)


def makes_a_frame_of_a_cursor(s):
    """id, customer_id, amount, status, day, note"""
    with psycopg.connect(s.url) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT * FROM orders")
        pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description]).to_parquet(s.out)


def zips_names_with_rows(s):
    """key = id, total = amount"""
    with psycopg.connect(s.url) as connection:
        rows = connection.execute("SELECT id, amount FROM orders").fetchall()
    pd.DataFrame([dict(zip(["key", "total"], row, strict=True)) for row in rows]).to_parquet(s.out)


def uses_rows_by_position(s):
    """total = amount. Unknown: id customer_id amount"""
    with psycopg.connect(s.url) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT * FROM orders")
        totals = [(row[2],) for row in cursor]
        cursor.executemany("INSERT INTO report (label, total) VALUES ('fixed', %s)", totals)


def uses_the_last_position(s):
    """label = note"""
    with psycopg.connect(s.url) as connection:
        for row in connection.execute("SELECT * FROM orders").fetchall():
            connection.execute("INSERT INTO report (label) VALUES (%s)", (row[5],))


def inserts_in_a_loop(s):
    """id, label = status + note"""
    with psycopg.connect(s.url) as connection:
        for row in pd.read_parquet(s.parquet).itertuples():
            values = {"label": row.status + row.note, "id": row.id}
            connection.execute("INSERT INTO report (id, label) VALUES (%(id)s, %(label)s)", values)


def updates_from_a_frame(s):
    """total = amount"""
    df = pd.read_parquet(s.parquet)
    with psycopg.connect(s.url) as connection, connection.cursor() as cursor:
        cursor.executemany("UPDATE report SET total = %s WHERE id = %s", list(zip(df["amount"], df["id"], strict=True)))


def copies_rows_in(s):
    """id, label = note"""
    with psycopg.connect(s.url) as connection, connection.cursor().copy("COPY report (id, label) FROM STDIN") as copy:
        for row in pl.read_parquet(s.parquet).select("id", "note").iter_rows():
            copy.write_row(row)


def psycopg2_sends_values(s):
    """id, total = amount"""
    with closing(psycopg2.connect(s.url)) as connection:
        cursor = connection.cursor(cursor_factory=psycopg2.extras.RealDictCursor)
        cursor.execute("SELECT * FROM orders")
        rows = [(row["id"], row["amount"]) for row in cursor.fetchall()]
        psycopg2.extras.execute_values(connection.cursor(), "INSERT INTO report (id, total) VALUES %s", rows)


def psycopg2_copies_a_buffer_in(s):
    """id, total = amount"""
    buffer = io.StringIO()
    pd.read_parquet(s.parquet)[["id", "amount"]].to_csv(buffer, index=False, header=False)
    buffer.seek(0)
    with closing(psycopg2.connect(s.url)) as connection:
        connection.cursor().copy_expert("COPY report (id, total) FROM STDIN WITH CSV", buffer)


def psycopg2_copies_out(s):
    """id"""
    buffer = io.StringIO()
    with closing(psycopg2.connect(s.url)) as connection:
        connection.cursor().copy_expert("COPY (SELECT * FROM orders) TO STDOUT WITH CSV HEADER", buffer)
    buffer.seek(0)
    pd.read_csv(buffer)[["id"]].to_parquet(s.out)


def sqlalchemy_reflects_a_table(s):
    """id, total = amount"""
    with _engine(s) as connection:
        orders, report = (sa.Table(name, sa.MetaData(), autoload_with=connection) for name in ("orders", "report"))
        rows = connection.execute(sa.select(orders).where(orders.c.status == "paid"))
        connection.execute(report.insert(), [{"id": row.id, "total": row.amount} for row in rows])


class _Order(orm.declarative_base()):
    __tablename__ = "orders"
    id = sa.Column(sa.Integer, primary_key=True)
    amount = sa.Column(sa.Float)


def sqlalchemy_loads_objects(s):
    """total = amount"""
    with _engine(s) as connection, orm.Session(connection) as session:
        pd.DataFrame([{"total": order.amount} for order in session.query(_Order).all()]).to_parquet(s.out)


def pymysql_moves_rows(s):
    """id, label = note"""
    with s.mysql() as connection, connection.cursor() as cursor:
        cursor.execute("SELECT id, note FROM orders WHERE status = %s", ["paid"])
        cursor.executemany("INSERT INTO report (id, label) VALUES (%s, %s)", cursor.fetchall())


def pandas_reads_from_mysql(s):
    """email"""
    with s.mysql() as connection:
        pd.read_sql("SELECT * FROM `customers`", connection)[["email"]].to_parquet(s.out)


def stages_a_frame_and_then_runs_sql(s):
    """id, total = amount"""
    with _engine(s) as connection:
        pd.read_parquet(s.parquet).to_sql("stage", connection, if_exists="replace", index=False)
        connection.execute(sa.text("INSERT INTO report (id, total) SELECT id, amount FROM stage"))
        connection.execute(sa.text("DROP TABLE stage"))


def sends_records_by_name(s):
    """id, total = amount"""
    with _engine(s) as connection:
        statement = sa.text("INSERT INTO report (id, total) VALUES (:id, :amount)")
        connection.execute(statement, pd.read_parquet(s.parquet).to_dict("records"))


def sends_an_array(s):
    """id, label = note"""
    df = pd.read_parquet(s.parquet)[["id", "note"]]
    with psycopg.connect(s.url) as connection, connection.cursor() as cursor:
        cursor.executemany("INSERT INTO report (id, label) VALUES (%s, %s)", [tuple(row) for row in df.to_numpy()])


def fetches_in_batches(s):
    """key = id"""
    keys = []
    with psycopg.connect(s.url, row_factory=dict_row) as connection, connection.cursor("batches") as cursor:
        cursor.execute("SELECT * FROM orders")
        while rows := cursor.fetchmany(2):
            keys += [row["id"] for row in rows]
    pd.DataFrame({"key": keys}).to_parquet(s.out)


def _line(id, customer_id, amount, status, day, note):
    return id


def uses_a_row_factory(s):
    """-. Unknown: *"""
    with psycopg.connect(s.url, row_factory=psycopg.rows.kwargs_row(_line)) as connection:
        connection.execute("SELECT * FROM orders").fetchall()


def copies_text_out(s):
    """id"""
    buffer = io.BytesIO()
    text = "COPY (SELECT id, note FROM orders) TO STDOUT WITH CSV HEADER"
    with psycopg.connect(s.url) as connection, connection.cursor().copy(text) as copy:
        for block in copy:
            buffer.write(block)
    buffer.seek(0)
    pd.read_csv(buffer)[["id"]].to_parquet(s.out)


def sqlalchemy_adds_objects(s):
    """id, total = amount"""
    with _engine(s) as connection, orm.Session(connection) as session:
        for row in pd.read_parquet(s.parquet).itertuples():
            session.add(_Report(id=row.id, total=row.amount))
        session.commit()


class _Report(orm.declarative_base()):
    __tablename__ = "report"
    id = sa.Column(sa.Integer, primary_key=True, autoincrement=False)
    total = sa.Column(sa.Float)


def reads_a_table_in_chunks(s):
    """id, customer_id, amount, status, day, note"""
    with _engine(s) as connection:
        parts = list(pd.read_sql_table("orders", connection, chunksize=2))
    df = pd.concat(parts)
    df.columns = [name.lower() for name in df.columns]
    df.to_parquet(s.out, index=False)


def picks_from_chunks_of_a_table(s):
    """id"""
    with _engine(s) as connection:
        pd.concat(pd.read_sql_table("orders", connection, chunksize=2))[["id"]].to_parquet(s.out, index=False)


_ALL = "CREATE TEMP TABLE t (a int, b int, c float, d text, e text, f text); "
_FROM_THERE = "INSERT INTO report (id, label) SELECT a, f FROM t"


def psycopg2_copies_a_file_in(s):
    """id, label = note"""
    with closing(psycopg2.connect(s.url)) as connection, connection.cursor() as cursor, open(s.csv) as file:
        cursor.execute(_ALL)
        cursor.copy_expert("COPY t (a, b, c, d, e, f) FROM STDIN WITH CSV HEADER", file)
        cursor.execute(_FROM_THERE)


def copies_a_files_text_in(s):
    """id, label = note"""
    with psycopg.connect(s.url) as connection, open(s.csv) as file:
        connection.execute(_ALL)
        with connection.cursor().copy("COPY t FROM STDIN WITH (FORMAT csv, HEADER)") as copy:
            copy.write(file.read())
        connection.execute(_FROM_THERE)
