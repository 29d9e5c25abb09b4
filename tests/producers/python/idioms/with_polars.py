import polars as pl
import polars.selectors as cs


def selects_lazily(s):
    """id, total = amount"""
    plan = pl.scan_parquet(s.parquet).filter(pl.col("status") != "note").with_columns(total=pl.col("amount") * 2)
    plan.select("id", "total").collect().write_parquet(s.out)


def sinks(s):
    """id, customer_id, amount, status, day"""
    pl.scan_csv(s.csv).drop("note").sink_parquet(s.out)


def never_runs_a_plan(s):
    """id"""
    plan = pl.scan_parquet(s.parquet)
    plan.select("note")
    plan.select("id").sink_parquet(s.out)


def names_several_columns_at_once(s):
    """id, amount"""
    pl.read_parquet(s.parquet).select(pl.col("id", "amount").cast(pl.Float64)).write_parquet(s.out)


def uses_selectors(s):
    """id_x = id, customer_id_x = customer_id, amount_x = amount"""
    pl.read_parquet(s.parquet).select(pl.exclude("note")).select(cs.numeric().name.suffix("_x")).write_parquet(s.out)


def loops_over_its_own_columns(s):
    """id"""
    df = pl.read_parquet(s.parquet)
    df.with_columns([pl.col(name).cast(pl.String) for name in df.columns]).select("id").write_parquet(s.out)


def makes_expressions_in_a_generator(s):
    """id. Unknown: amount day"""
    df = pl.read_parquet(s.parquet)
    df.with_columns(pl.col(name).cast(pl.String) for name in ("amount", "day")).select("id").write_parquet(s.out)


def aggregates(s):
    """status, total = amount, last = note"""
    groups = pl.scan_parquet(s.parquet).group_by("status")
    out = groups.agg(
        pl.col("amount").filter(pl.col("id") > 1).sum().alias("total"),
        pl.len(),
        last=pl.col("note").sort_by("day").last(),
    )
    out.sort("total").collect().write_parquet(s.out)


def uses_a_window(s):
    """running = amount"""
    pl.read_parquet(s.parquet).select(running=pl.col("amount").cum_sum().over("customer_id")).write_parquet(s.out)


def joins(s):
    """id, country"""
    orders, customers = pl.scan_parquet(s.parquet), pl.scan_parquet(s.customers)
    orders.join(customers, on="customer_id").select("id", "country").sink_parquet(s.out)


def keeps_rows_with_a_match(s):
    """customer_id, name, country, email"""
    orders = pl.read_parquet(s.parquet).filter(status="paid")
    pl.read_parquet(s.customers).join(orders, on="customer_id", how="semi").write_parquet(s.out)


def renames_strictly(s):
    """key = id"""
    df = pl.read_parquet(s.parquet).rename({"id": "key", "note": "remark"}).unique(subset=["day"])
    df.drop("status", strict=False).select("key").write_parquet(s.out)


def picks_by_position(s):
    """id. Unknown: *"""
    pl.read_parquet(s.parquet).select(pl.nth(0)).write_parquet(s.out)


def loops_over_named_rows(s):
    """key = id"""
    rows = [{"key": row["id"]} for row in pl.read_parquet(s.parquet).iter_rows(named=True) if row["amount"] > 3]
    pl.DataFrame(rows).write_parquet(s.out)


def computes_with_series(s):
    """twice = amount"""
    df = pl.read_parquet(s.parquet)
    df.with_columns((df["amount"] * 2).alias("twice")).select("twice").write_parquet(s.out)


def unpivots(s):
    """id, value = status + note"""
    pl.read_parquet(s.parquet).unpivot(["status", "note"], index="id").write_parquet(s.out)


def pivots(s):
    """id, paid = amount, open = amount, void = amount"""
    pl.read_parquet(s.parquet).pivot("status", index="id", values="amount").write_parquet(s.out)


def goes_through_pandas(s):
    """key = id"""
    df = pl.read_parquet(s.parquet).to_pandas().rename(columns={"id": "key"})
    pl.from_pandas(df).select("key").write_csv(s.out_csv)


def runs_sql(s):
    """id, total = amount"""
    context = pl.SQLContext(sales=pl.scan_parquet(s.parquet))
    context.execute("SELECT id, amount * 2 AS total FROM sales WHERE status = 'paid'").collect().write_parquet(s.out)


def runs_sql_on_a_variable(s):
    """id"""
    sales = pl.read_parquet(s.parquet)  # noqa: F841
    pl.sql("SELECT id FROM sales").collect().write_parquet(s.out)


def appends_to_delta(s):
    """id, customer_id, amount, status, day"""
    pl.scan_delta(s.delta).drop("note", strict=False).collect().write_delta(s.out_delta, mode="append")


def replaces_delta(s):
    """id, customer_id, amount, status, day, note"""
    options = {"schema_mode": "overwrite"}
    pl.read_delta(s.delta).write_delta(s.out_delta, mode="overwrite", delta_write_options=options)


def chooses_by_a_condition(s):
    """label = note + status + amount, both = id + amount"""
    label = pl.when(pl.col("amount") > 5).then(pl.col("note")).otherwise("status").alias("label")
    both = pl.struct("id", "amount").map_elements(lambda row: row["id"] * row["amount"], return_dtype=pl.Float64)
    pl.read_parquet(s.parquet).select(label, both=both).write_parquet(s.out)


def sums_across(s):
    """total = id + customer_id + amount"""
    pl.read_parquet(s.parquet).select(total=pl.sum_horizontal(cs.numeric())).write_parquet(s.out)


def stacks_two_readings(s):
    """id, customer_id, amount, status, day, note"""
    df = pl.read_parquet(s.parquet)
    pl.concat([df, df.head(1)]).write_parquet(s.out)


def groups_by_time(s):
    """day, amount"""
    df = pl.scan_csv(s.csv, try_parse_dates=True).sort("day")
    df.group_by_dynamic("day", every="1mo").agg(pl.sum("amount")).sink_parquet(s.out)


def writes_each_group(s):
    """id"""
    for _, group in pl.read_parquet(s.parquet).group_by("status", maintain_order=True):
        group.select("id").write_parquet(s.out)


def filters_by_another_frame(s):
    """id"""
    keys = pl.read_parquet(s.customers).get_column("customer_id").to_list()
    pl.scan_parquet(s.parquet).filter(pl.col("customer_id").is_in(keys)).select("id").sink_parquet(s.out)


def pipes_a_plan(s):
    """twice = amount"""
    pl.scan_parquet(s.parquet).pipe(lambda plan: plan.select(twice=pl.col.amount * 2)).sink_parquet(s.out)
