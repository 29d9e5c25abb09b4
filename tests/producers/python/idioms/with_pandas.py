import json
import os
import pickle
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas import read_parquet

KEPT = ["id", "amount"]
SETTINGS = json.loads('{"required": ["id", "status"], "rename": {"amount": "total"}}')


def _save(frame, s):
    frame.to_parquet(s.out, index=False)


def _taxed(amounts):
    return amounts * 1.2


def _score(frame):
    return frame["amount"] * frame["id"]


def _label(row):
    return f"{row['status']}: {row['note']}"


def copies_everything(s):
    """id, customer_id, amount, status, day, note"""
    pd.read_csv(s.csv).to_parquet(s.out)


def was_imported_before_the_task_began(s):
    """id, amount"""
    _save(read_parquet(s.parquet)[KEPT], s)


def chooses_columns_as_it_reads(s):
    """id, day"""
    _save(pd.read_csv(s.csv, usecols=["id", "day"], parse_dates=["day"], dtype={"note": str}), s)


def parses_a_date_that_it_never_uses(s):
    """id"""
    _save(pd.read_csv(s.csv, parse_dates=["day"])[["id"]], s)


def computes_through_variables_and_functions(s):
    """id, gross = amount, score = amount + id, month = day"""
    df = pd.read_parquet(s.parquet)
    net = df.amount.fillna(0)
    unused = df["note"].str.len()
    df["gross"] = _taxed(net)
    df["score"] = _score(df)
    df["month"] = pd.to_datetime(df["day"]).dt.month
    print(unused.max())
    _save(df[["id", "gross", "score", "month"]], s)


def uses_one_variable_twice(s):
    """a = amount, b = id"""
    df = pd.read_parquet(s.parquet)
    value = df["amount"]
    df["a"] = value
    value = df["id"]
    df["b"] = value + 1
    _save(df[["a", "b"]], s)


def uses_numpy(s):
    """capped = amount"""
    df = pd.read_parquet(s.parquet)
    df["capped"] = np.minimum(df["amount"].to_numpy(), 10)
    _save(df[["capped"]], s)


def assigns_with_lambdas(s):
    """id, double = amount, more = amount + id"""
    df = pd.read_parquet(s.parquet)
    df = df.assign(double=lambda d: d["amount"] * 2, more=lambda d: d.double + d["id"]).loc[
        lambda d: d.status != "void"
    ]
    _save(df[["id", "double", "more"]], s)


def chains_over_lines(s):
    """customer_id, total = amount"""
    out = (
        pd.read_parquet(s.parquet)
        .query("status == 'paid' and id > 0")
        .groupby("customer_id", as_index=False)
        .agg(total=("amount", "sum"))
        .sort_values("total")
    )
    _save(out, s)


def queries_with_a_variable(s):
    """id, twice = amount"""
    least = 3  # noqa: F841
    df = pd.read_parquet(s.parquet).query("amount > @least and status != 'note'").eval("twice = amount * 2")
    _save(df[["id", "twice"]], s)


def sums_a_series_by_group(s):
    """status, total = amount"""
    totals = pd.read_parquet(s.parquet).groupby("status")["amount"].sum()
    _save(totals.rename("total").reset_index(), s)


def names_the_aggregates_of_a_series(s):
    """status, low = amount, high = amount"""
    out = pd.read_parquet(s.parquet).groupby("status")["amount"].agg(low="min", high="max")
    _save(out.reset_index(), s)


def counts_groups(s):
    """status"""
    _save(pd.read_parquet(s.parquet).groupby("status").size().reset_index(name="orders"), s)


def flattens_two_levels_of_names(s):
    """status, amount_sum = amount, amount_max = amount, id_count = id"""
    out = pd.read_parquet(s.parquet).groupby("status").agg({"amount": ["sum", "max"], "id": "count"})
    out.columns = ["_".join(name) for name in out.columns]
    _save(out.reset_index(), s)


def groups_by_a_computed_key(s):
    """day, amount"""
    df = pd.read_parquet(s.parquet)
    _save(df.groupby(df["day"].str[:7])[["amount"]].sum().reset_index(), s)


def resamples(s):
    """day, amount"""
    df = pd.read_csv(s.csv, parse_dates=["day"]).set_index("day")
    _save(df.resample("MS")["amount"].sum().reset_index(), s)


def transforms_by_group(s):
    """id, share = amount"""
    df = pd.read_parquet(s.parquet)
    df["share"] = df["amount"] / df.groupby("customer_id")["amount"].transform("sum")
    _save(df[["id", "share"]], s)


def applies_a_function_to_groups(s):
    """status, top = amount, ids = id"""
    groups = pd.read_parquet(s.parquet).groupby("status")
    out = groups.apply(lambda group: pd.Series({"top": group["amount"].max(), "ids": group.id.sum()}))
    _save(out.reset_index(), s)


def loops_over_groups(s):
    """status, top = amount"""
    rows = []
    for status, group in pd.read_parquet(s.parquet).groupby("status"):
        rows.append({"status": status, "top": group.sort_values("day")["amount"].iloc[-1]})
    _save(pd.DataFrame(rows), s)


def merges(s):
    """id, country"""
    df = pd.read_parquet(s.parquet).merge(pd.read_parquet(s.customers), on="customer_id", how="left")
    _save(df[["id", "country"]], s)


def merges_a_table_with_itself(s):
    """id_a = id, amount_b = amount"""
    df = pd.read_parquet(s.parquet)
    _save(pd.merge(df, df, on="customer_id", suffixes=("_a", "_b"))[["id_a", "amount_b"]], s)


def looks_values_up(s):
    """id, country = country + customer_id"""
    countries = pd.read_parquet(s.customers).set_index("customer_id")["country"]
    df = pd.read_parquet(s.parquet)
    df["country"] = df["customer_id"].map(countries)
    _save(df[["id", "country"]], s)


def filters_by_another_table(s):
    """id"""
    customers, df = pd.read_parquet(s.customers), pd.read_parquet(s.parquet)
    german = set(customers.loc[customers["country"] == "de", "customer_id"])
    _save(df[df["customer_id"].isin(german)][["id"]], s)


def is_lenient(s):
    """id, customer_id, total = amount, status, day"""
    df = pd.read_parquet(s.parquet).rename(columns=SETTINGS["rename"]).fillna({"status": "note"})
    _save(df.drop(columns=["note"], errors="ignore").round({"id": 0}), s)


def drops_and_casts(s):
    """id, amount, status"""
    df = pd.read_parquet(s.parquet).drop(columns=["note"]).astype({"id": "float"})
    del df["day"]
    df.drop("customer_id", axis=1, inplace=True)
    _save(df, s)


def changes_in_place(s):
    """key = id, amount = amount + id"""
    df = pd.read_parquet(s.parquet)
    df.rename(columns={"id": "key"}, inplace=True)
    df.dropna(subset=["day"], inplace=True)
    df.loc[df["status"] == "void", "amount"] = df["key"]
    df["amount"] *= 2
    _save(df[["key", "amount"]], s)


def loops_over_its_own_columns(s):
    """ID = id, CUSTOMER_ID = customer_id, AMOUNT = amount, STATUS = status, DAY = day, NOTE = note"""
    df = pd.read_parquet(s.parquet)
    for name in df.columns:
        df[name] = df[name].astype(str)
    df.columns = [name.upper() for name in df.columns]
    _save(df, s)


def cleans_columns_of_a_type(s):
    """id, amount"""
    df = pd.read_parquet(s.parquet)
    for name in df.select_dtypes("number"):
        df[name] = df[name].abs()
    _save(df[[name for name in df.columns if name.startswith(("id", "am"))]], s)


def names_its_columns_by_position(s):
    """a = id"""
    df = pd.read_parquet(s.parquet)
    df.columns = ["a", "b", "c", "d", "e", "f"]
    _save(df[["a"]], s)


def demands_columns(s):
    """amount"""
    df = pd.read_parquet(s.parquet)
    missing = set(SETTINGS["required"]) - set(df.columns)
    if missing:
        raise ValueError(missing)
    assert "day" in df
    _save(df[["amount"]], s)


def tests_for_a_column(s):
    """id, size = note. Unknown: note"""
    df = pd.read_parquet(s.parquet)
    df["size"] = df["note"].str.len() if "note" in df.columns else 0
    _save(df[["id", "size"]], s)


def catches_the_error(s):
    """id. Unknown: note day"""
    df = pd.read_parquet(s.parquet)
    try:  # noqa: SIM105
        df = df.drop(columns="note")
    except KeyError:
        pass
    with suppress(KeyError):
        df.pop("day")
    try:
        _save(df[["id"]], s)
    except Exception as error:
        raise RuntimeError("the task failed") from error


def picks_by_position(s):
    """id, customer_id. Unknown: id customer_id amount"""
    _save(pd.read_parquet(s.parquet).iloc[:, :2], s)


def takes_the_first_row(s):
    """top = amount"""
    first = pd.read_parquet(s.parquet).sort_values("id").iloc[0]
    _save(pd.DataFrame({"top": [first["amount"]]}), s)


def loops_over_tuples(s):
    """key = id, total = amount"""
    rows = [(row.id, row.amount * 2) for row in pd.read_parquet(s.parquet).itertuples() if row.status == "paid"]
    _save(pd.DataFrame(rows, columns=["key", "total"]), s)


def loops_over_rows(s):
    """key = id, label = status + note"""
    out = []
    for _, row in pd.read_parquet(s.parquet).iterrows():
        record = {"key": row["id"]}
        record["label"] = _label(row)
        print(row.get("day"))
        out.append(record)
    _save(pd.DataFrame(out), s)


def unpacks_rows(s):
    """key = id"""
    keys = [key for key, _, _, _, _, _ in pd.read_parquet(s.parquet).itertuples(index=False)]
    _save(pd.DataFrame({"key": keys}), s)


def applies_a_function_to_rows(s):
    """label = status + note, twice = amount"""
    df = pd.read_parquet(s.parquet)
    df["label"] = df.apply(_label, axis=1)
    df["twice"] = df.apply(lambda row: row.amount * 2, axis=1)
    _save(df[["label", "twice"]], s)


def sums_records_in_a_dict(s):
    """status, total = amount"""
    totals = {}
    for record in pd.read_parquet(s.parquet).to_dict("records"):
        totals[record["status"]] = totals.get(record["status"], 0) + record["amount"]
    _save(pd.DataFrame([{"status": key, "total": value} for key, value in totals.items()]), s)


def sends_records_away(s):
    """-. Unknown: id note"""
    print(json.dumps(pd.read_parquet(s.parquet).filter(["id", "note"]).to_dict("records")))


def returns_rows(s):
    """-. Unknown: *"""
    return pd.read_parquet(s.parquet).to_dict("records")


def hands_some_columns_to_numpy(s):
    """size = id + amount"""
    df = pd.read_parquet(s.parquet)
    df["size"] = np.linalg.norm(df[["id", "amount"]].to_numpy(), axis=1)
    _save(df[["size"]], s)


def pickles_a_frame(s):
    """-. Unknown: *"""
    pickle.dumps(pd.read_parquet(s.parquet))


def concatenates_two_sources(s):
    """id, customer_id, amount, status, day, note, name, country, email"""
    _save(pd.concat([pd.read_parquet(s.parquet), pd.read_parquet(s.customers)]), s)


def concatenates_a_generator(s):
    """id"""
    _save(pd.concat(pd.read_csv(path) for path in [s.csv])[["id"]], s)


def reads_in_chunks(s):
    """id"""
    _save(pd.concat([chunk[chunk["amount"] > 0][["id"]] for chunk in pd.read_csv(s.csv, chunksize=2)]), s)


def reads_in_threads(s):
    """id"""
    with ThreadPoolExecutor(1) as pool:
        [df] = pool.map(pd.read_parquet, [s.parquet])
    _save(df[["id"]], s)


def pivots(s):
    """customer_id, open = amount, paid = amount, void = amount"""
    df = pd.read_parquet(s.parquet)
    _save(df.pivot_table(index="customer_id", columns="status", values="amount", aggfunc="sum").reset_index(), s)


def melts(s):
    """id, value = status + note"""
    _save(pd.read_parquet(s.parquet).melt(id_vars="id", value_vars=["status", "note"]), s)


def splits_a_column(s):
    """first = note, second = note"""
    df = pd.read_parquet(s.parquet)
    df[["first", "second"]] = df["note"].str.split(" ", expand=True)
    _save(df[["first", "second"]], s)


def pipes(s):
    """id, score = amount + id"""
    _save(pd.read_parquet(s.parquet).pipe(lambda d: d.assign(score=_score))[["id", "score"]], s)


def goes_through_a_temporary_file(s):
    """id, total = amount"""
    with tempfile.TemporaryDirectory() as folder:
        pd.read_parquet(s.parquet).rename(columns={"amount": "total"}).to_csv(f"{folder}/step.csv", index=False)
        _save(pd.read_csv(f"{folder}/step.csv")[["id", "total"]], s)


def writes_and_then_renames(s):
    """id"""
    pd.read_parquet(s.parquet)[["id"]].to_parquet(f"{s.out}.tmp")
    os.replace(f"{s.out}.tmp", s.out)


def hands_a_file_to_another_process(s):
    """-. Unknown: id note"""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        pd.read_parquet(s.parquet).filter(["id", "note"]).to_csv(file.name)
        subprocess.run(["wc", file.name], check=True)


class _Job:
    def __init__(self, s):
        self.orders = pd.read_parquet(s.parquet)

    def total(self):
        return self.orders["amount"] * 2

    def result(self):
        self.orders["total"] = self.total()
        return self.orders[["total"]]


def keeps_its_frame_in_an_object(s):
    """total = amount"""
    _save(_Job(s).result(), s)
