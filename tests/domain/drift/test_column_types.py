"""Each engine's own types."""

import pytest

from wakeline.domain.drift.column_types import relate

CHANGES = """
mysql: int unsigned < bigint unsigned; int(10) unsigned < bigint; mediumint < int; text < mediumtext
mysql: varchar(40) < longtext; tinyblob < blob; tinyint(1) = boolean; decimal = decimal(10,0); real = double
mysql: int ! int unsigned; bigint unsigned ! bigint; longtext ! text; int ! mediumint; datetime(6) ! datetime
postgres: integer[] = int[]; varchar[] = text[]; _int4 = integer[]; int[] < bigint[]; double precision = float
postgres: float(24) = real; timestamp = timestamp(6); numeric(5,2) < numeric; varchar(10) < varchar
postgres: numeric ! numeric(5,2); varchar ! varchar(10); text ! varchar(10); timestamp ! timestamp(0); int[] ! int
redshift: text = varchar(256); varchar(100) < text; varchar(4000) ! text; numeric = numeric(18,0)
bigquery: NUMERIC < BIGNUMERIC; INT64 < BIGNUMERIC; INT64 = INTEGER; BIGNUMERIC ! NUMERIC; NUMERIC ! NUMERIC(5,2)
snowflake: TIMESTAMP_NTZ = datetime; INT = NUMBER(38,0); STRING = VARCHAR(16777216); REAL = DOUBLE; NUMBER ! NUMBER(9)
mssql: tinyint < smallint; float = double precision; datetime < datetime2; varchar(10) < varchar(max); smallint ! tinyint
oracle: VARCHAR2(20 BYTE) < VARCHAR2(40 CHAR); NVARCHAR2(9) ! NVARCHAR2(5)
postgres: char(5) ! char
unitycatalog: decimal(18,2) ! decimal; int < decimal
clickhouse: UInt8 < UInt32; UInt32 < Int64; Int8 < Int16; UInt64 ! Int64
"""  # noqa: E501
RELATIONS = {"=": "same", "<": "widened", "!": "incompatible"}


@pytest.mark.parametrize(
    ("platform", "before", "after", "relation"),
    [
        (line.partition(":")[0], *change.strip().split(f" {mark} "), relation)
        for line in CHANGES.strip().splitlines()
        for change in line.partition(":")[2].split(";")
        for mark, relation in RELATIONS.items()
        if f" {mark} " in change
    ],
)
def test_a_change_of_type_is_judged_by_its_engine(platform, before, after, relation):
    assert relate(before, after, platform, same_dialect=True, exact=True) == relation


def test_a_size_that_a_producer_may_have_left_out_is_no_change():
    assert relate("numeric", "numeric(5,2)", "postgres", same_dialect=True) == "same"
