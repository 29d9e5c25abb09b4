import functools
import io
import json
import sqlite3
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from operator import itemgetter

import numpy as np
import pandas as pd

STEPS = {"amount": np.log1p, "id": np.sqrt}


def _orders(s):
    return pd.read_parquet(s.parquet)


def _require(frame, names):
    missing = [name for name in names if name not in frame.columns]
    if missing:
        raise ValueError(missing)


def _timed(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@_timed
def _ratio(frame, top, bottom):
    return frame[top] / frame[bottom]


def _scaled(values, by):
    low = values.min()
    return (values - low) / by


@dataclass
class _Line:
    key: int
    total: float


def demands_columns_in_a_helper(s):
    """amount"""
    df = _orders(s)
    _require(df, ["day", "status"])
    df[["amount"]].to_parquet(s.out)


def keeps_the_columns_that_are_there(s):
    """id, note. Unknown: id note"""
    df = _orders(s)
    df[[name for name in ("id", "note", "other") if name in df.columns]].to_parquet(s.out)


def uses_decorated_and_plain_helpers(s):
    """ratio = amount + id, scaled = amount + customer_id, low = id"""
    df = _orders(s)
    out = pd.DataFrame({"ratio": _ratio(df, "amount", "id"), "scaled": _scaled(df["amount"], df["customer_id"])})
    out["low"] = _scaled(df["id"], 2)
    out.to_parquet(s.out)


def computes_names(s):
    """amount_new = amount, id_new = id"""
    df = _orders(s)
    for name, step in STEPS.items():
        df[f"{name}_new"] = step(df[name])
    df.filter(like="_new").to_parquet(s.out)


def assigns_from_a_dict(s):
    """amount_x = amount, id_x = id"""
    df = _orders(s)
    df.assign(**{f"{name}_x": df[name] * 2 for name in ("amount", "id")})[["amount_x", "id_x"]].to_parquet(s.out)


def sets_several_columns(s):
    """id, amount, total = id + amount"""
    df, names = _orders(s), ["id", "amount"]
    df[names] = df[names].fillna(0)
    df["total"] = df[names].sum(axis=1)
    df[[*names, "total"]].to_parquet(s.out)


def bins_and_chooses(s):
    """band = amount, kind = status + note"""
    df = _orders(s)
    df["band"] = pd.cut(df["amount"], [0, 5, 100], labels=["low", "high"])
    df["kind"] = df["status"].where(df["id"] > 1, df["note"])
    df[["band", "kind"]].to_parquet(s.out)


def reindexes_columns(s):
    """id, note"""
    _orders(s).reindex(columns=["id", "note"])[["id", "note"]].to_parquet(s.out)


def gets_a_column_leniently(s):
    """id, remark = note"""
    df = _orders(s)
    df["remark"] = df.get("note", "none")
    df[["id", "remark"]].to_parquet(s.out)


def rolls(s):
    """mean = amount, before = id"""
    df = _orders(s).sort_values(["customer_id", "day"])
    df["mean"] = df.groupby("customer_id")["amount"].rolling(2).mean().reset_index(level=0, drop=True)
    df["before"] = df.groupby("customer_id").id.shift()
    df[["mean", "before"]].to_parquet(s.out)


def takes_the_top_of_each_group(s):
    """id, status"""
    df = _orders(s)
    df.loc[df.groupby("status")["amount"].idxmax(), ["id", "status"]].to_parquet(s.out)


def joins_series_side_by_side(s):
    """status, total = amount, first = id"""
    groups = _orders(s).groupby("status")
    out = pd.concat([groups["amount"].sum().rename("total"), groups["id"].min().rename("first")], axis=1)
    out.reset_index().to_parquet(s.out)


def makes_a_frame_of_grouped_series(s):
    """status, total = amount, first = id"""
    groups = _orders(s).groupby("status")
    pd.DataFrame({"total": groups["amount"].sum(), "first": groups["id"].min()}).reset_index().to_parquet(s.out)


def joins_on_an_index(s):
    """id, country"""
    customers = pd.read_parquet(s.customers).set_index("customer_id")
    _orders(s).join(customers, on="customer_id")[["id", "country"]].to_parquet(s.out)


def merges_in_a_fold(s):
    """id, email"""
    frames = [_orders(s), pd.read_parquet(s.customers)]
    functools.reduce(lambda a, b: a.merge(b, on="customer_id"), frames)[["id", "email"]].to_parquet(s.out)


def merges_on_the_shared_name(s):
    """id, email"""
    _orders(s).merge(pd.read_parquet(s.customers))[["id", "email"]].to_parquet(s.out)


def merges_a_series(s):
    """email, total = amount"""
    totals = _orders(s).groupby("customer_id")["amount"].sum().rename("total")
    pd.read_parquet(s.customers).merge(totals, on="customer_id")[["email", "total"]].to_parquet(s.out)


def unstacks(s):
    """customer_id, open = amount, paid = amount, void = amount"""
    _orders(s).groupby(["customer_id", "status"])["amount"].sum().unstack().reset_index().to_parquet(s.out)


def counts_values(s):
    """state = status"""
    out = _orders(s)["status"].value_counts().rename_axis("state").reset_index(name="orders")
    out[["state"]].to_parquet(s.out)


def explodes(s):
    """id, word = note"""
    df = _orders(s)
    df.assign(word=df["note"].str.split()).explode("word")[["id", "word"]].to_parquet(s.out)


def zips_columns(s):
    """id, label = status + note, country"""
    df, customers = _orders(s), pd.read_parquet(s.customers)
    countries = dict(zip(customers["customer_id"], customers["country"], strict=True))
    df["label"] = [f"{a} {b}" for a, b in zip(df["status"], df["note"], strict=True)]
    df["country"] = [countries[key] for key in df["customer_id"]]
    df[["id", "label", "country"]].to_parquet(s.out)


def sets_cells(s):
    """twice = amount"""
    df = _orders(s)
    for position in df.index:
        df.loc[position, "twice"] = df.at[position, "amount"] * 2
    df[["twice"]].to_parquet(s.out)


def expands_rows(s):
    """key = id, size = note"""
    out = _orders(s).apply(lambda row: pd.Series({"key": row["id"], "size": len(row["note"])}), axis=1)
    out.to_parquet(s.out)


def fills_dataclasses(s):
    """key = id, total = amount"""
    lines = [_Line(key=row.id, total=row.amount) for row in _orders(s).itertuples()]
    pd.DataFrame([asdict(line) for line in lines]).to_parquet(s.out)


def fills_dataclasses_by_position(s):
    """key = id, total = amount"""
    pd.DataFrame([_Line(row.id, row.amount) for row in _orders(s).itertuples()]).to_parquet(s.out)


def groups_records_by_hand(s):
    """status, total = amount, first = day"""
    groups = defaultdict(list)
    for record in sorted(_orders(s).to_dict("records"), key=itemgetter("id")):
        groups[record["status"]].append(record)
    rows = [(status, sum(r["amount"] for r in records), records[0]["day"]) for status, records in groups.items()]
    pd.DataFrame(rows, columns=["status", "total", "first"]).to_parquet(s.out)


def counts_by_hand(s):
    """status"""
    counts = Counter(row.status for row in _orders(s).itertuples())
    pd.DataFrame(list(counts.items()), columns=["status", "orders"]).to_parquet(s.out)


def passes_records_on(s):
    """id, customer_id, amount, status, day, note, twice = amount"""
    records = _orders(s).to_dict("records")
    for record in records:
        record["twice"] = record["amount"] * 2
    pd.DataFrame(records).to_parquet(s.out)


def formats_a_template(s):
    """text = status + note"""
    texts = ["{status}: {note}".format(**record) for record in _orders(s).to_dict("records")]
    pd.DataFrame({"text": texts}).to_parquet(s.out)


def goes_through_json(s):
    """key = id"""
    records = json.loads(_orders(s).to_json(orient="records"))
    pd.DataFrame({"key": [record["id"] for record in records]}).to_parquet(s.out)


def goes_through_text(s):
    """id"""
    pd.read_csv(io.StringIO(_orders(s).to_csv(index=False)))[["id"]].to_parquet(s.out)


def goes_through_sqlite(s):
    """id. Unknown: *"""
    connection = sqlite3.connect(":memory:")
    _orders(s).to_sql("sales", connection)
    pd.read_sql("SELECT id FROM sales WHERE amount > 0", connection).to_parquet(s.out)


def scales_an_array(s):
    """id, amount"""
    df, names = _orders(s), ["id", "amount"]
    values = df[names].to_numpy()
    pd.DataFrame(values / values.max(axis=0), columns=names).to_parquet(s.out)


def slices_an_array(s):
    """total = amount"""
    values = _orders(s)[["id", "amount"]].to_numpy()
    pd.DataFrame({"total": values[:, 1] * 2}).to_parquet(s.out)


def picks_a_name_by_position(s):
    """amount. Unknown: id customer_id amount"""
    df = _orders(s)
    df[[df.columns[2]]].to_parquet(s.out)


def gives_its_own_names(s):
    """-. Unknown: *"""
    pd.read_csv(s.csv, header=0, names=list("abcdef"))[["a"]].to_parquet(s.out)


def writes_two_outputs(s):
    """id, email"""
    _orders(s)[["id"]].to_parquet(s.out)
    pd.read_parquet(s.customers).to_csv(s.out_csv, columns=["email"])


def _checked(frame, *names):
    missing = set(names) - set(frame.columns)
    if missing:
        raise ValueError(f"missing {sorted(missing)}")
    return frame


def demands_columns_and_passes_the_frame_on(s):
    """id, customer_id, amount, status, day, remark = note, large = amount"""
    df = _checked(pd.read_csv(s.csv), "status")
    df.rename(columns={"note": "remark"}).assign(large=lambda d: d.amount > 5).to_parquet(s.out, index=False)


def passes_chunks_on(s):
    """id, customer_id, amount, status, day, note"""
    with pd.read_csv(s.csv, chunksize=2) as reader:
        pd.concat([chunk.dropna() for chunk in reader]).to_parquet(s.out, index=False)


def cells_in_a_loop(s):
    """id, double = amount"""
    df = pd.concat([_orders(s)] * 10, ignore_index=True)
    df["double"] = 0.0
    for row in range(len(df)):
        if df.loc[row, "status"]:
            df.at[row, "double"] = df.at[row, "amount"] * 2
    df[["id", "double"]].to_parquet(s.out, index=False)
