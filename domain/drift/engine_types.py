"""What each engine calls its types, what a type with no size means there, and which types hold all of another."""

from __future__ import annotations

MAX = 999_999_999
"""The size of `varchar(max)`."""

SPELLINGS = {
    "tinyint": "byte",
    "smallint": "short, int2, int16, smallserial",
    "integer": "int, int4, int32, serial",
    "bigint": "long, int8, int64, bigserial",
    "real": "float, float4, float32",
    "double": "double precision, float8, float64",
    "decimal": "numeric, number, dec",
    "text": "string, str, utf8",
    "varchar": "character varying, char varying, nchar varying, varchar2, nvarchar, nvarchar2",
    "char": "character, bpchar, nchar",
    "boolean": "bool",
    "binary": "bytes, bytea, varbinary, blob",
    "timestamp": "timestamp without time zone, datetime",
    "timestamptz": "timestamp with time zone, timestamp_tz, timestamp_ltz, timestampltz",
    "time": "time without time zone",
    "timetz": "time with time zone",
    "struct": "record, row",
    "array": "list",
}
"""Each type's name here, and the other names that it has on most engines."""

_INTEGERS = ("tinyint", "smallint", "int", "integer", "bigint", "byteint")
_UNSIGNED = {
    f"uint{bits}": f"{name} unsigned"
    for bits, name in ((8, "tinyint"), (16, "smallint"), (32, "integer"), (64, "bigint"))
}
_SQL_SERVER = {"float": "double", "tinyint": "tinyint unsigned", "timestamp": "rowversion", "bit": "boolean"}

ON_PLATFORM = {
    "bigquery": dict.fromkeys(_INTEGERS, "bigint")
    | {"float": "double", "timestamp": "timestamptz", "bigdecimal": "bignumeric"},
    "snowflake": dict.fromkeys(_INTEGERS, "decimal")
    | dict.fromkeys(("float", "float4", "real"), "double")
    | dict.fromkeys(("text", "string"), "varchar")
    | {"timestamp_ntz": "timestamp", "timestampntz": "timestamp"},
    "postgres": {"float": "double"},
    "redshift": {"float": "double", "text": "varchar(256)", "bpchar": "char"},
    "mysql": {"bool": "tinyint", "boolean": "tinyint", "real": "double", "int1": "tinyint", "int3": "mediumint"}
    | {"serial": "bigint unsigned", "long": "mediumtext", "blob": "blob", "fixed": "decimal"},
    "mssql": _SQL_SERVER,
    "sqlserver": _SQL_SERVER,
    "duckdb": {"text": "varchar", "string": "varchar", "int128": "hugeint"} | _UNSIGNED,
    "clickhouse": {"int8": "tinyint", "int128": "hugeint"} | _UNSIGNED,
    "kafka": {"int8": "tinyint"},
}
"""The names that mean something else on one platform."""

_SQL_SERVER_SIZES = {"decimal": (18, 0), "varchar": (1,), "char": (1,), "datetime2": (7,), "time": (7,)}
_TIMES = ("timestamp", "timestamptz", "time", "timetz")

DEFAULT_SIZES: dict[str, dict[str, tuple[int, ...]]] = {
    "postgres": {"char": (1,)} | dict.fromkeys(_TIMES, (6,)),
    "redshift": {"decimal": (18, 0), "varchar": (256,), "char": (1,)},
    "mysql": {"decimal": (10, 0), "char": (1,), "binary": (1,)} | dict.fromkeys(_TIMES, (0,)),
    "snowflake": {"decimal": (38, 0), "varchar": (16_777_216,), "char": (1,)} | dict.fromkeys(_TIMES, (9,)),
    "bigquery": {"decimal": (38, 9)},
    "trino": {"decimal": (38, 0), "char": (1,)} | dict.fromkeys(_TIMES, (3,)),
    "duckdb": {"decimal": (18, 3)},
    "mssql": _SQL_SERVER_SIZES,
    "sqlserver": _SQL_SERVER_SIZES,
    **{platform: {"decimal": (10, 0)} for platform in ("databricks", "unitycatalog", "hive")},
}
"""The size of a type that is written without one. Any other has no limit."""

_SQL_SERVER_LADDERS = [["smalldatetime", "timestamp", "datetime2"], ["date", "datetime2"], ["smallmoney", "money"]]

LADDERS = {
    "mysql": [
        ["tinytext", "text", "mediumtext", "longtext"],
        ["varchar", "mediumtext", "longtext"],
        ["char", "tinytext", "mediumtext", "longtext"],
        ["tinyblob", "blob", "mediumblob", "longblob"],
        ["binary", "blob", "mediumblob", "longblob"],
    ],
    "bigquery": [["bigint", "bignumeric"], ["decimal", "bignumeric"]],
    "postgres": [["cidr", "inet"], ["bit", "bit varying"]],
    "mssql": _SQL_SERVER_LADDERS,
    "sqlserver": _SQL_SERVER_LADDERS,
    "oracle": [["varchar", "clob"], ["binary_float", "binary_double"]],
}
"""Types in an order in which each holds every value of those before it. Numbers and sizes are compared by rule."""
