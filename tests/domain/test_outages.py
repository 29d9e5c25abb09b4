# ruff: noqa: E501
import pytest

from wakeline.domain.error_text import without_values
from wakeline.domain.incidents.outages import says_unreachable, systems_at_fault

USED = ["postgres://db.example:5432", "mysql://shop:3306", "snowflake://acme-eu", "s3://lake", "file"]


@pytest.mark.parametrize(
    ("error", "systems"),
    [
        ('connection to server at "db" (10.0.0.5), port 5432 failed: timeout expired', "db.example:5432"),
        ('could not translate host name "db.example" to address: Name or service not known', "db.example:5432"),
        (
            'could not connect to server: Connection refused\n\tIs the server running on host "db" (10.0.0.5) and accepting\n\tTCP/IP connections on port 5432?',
            "db.example:5432",
        ),
        ("psycopg2.OperationalError: server closed the connection unexpectedly", "db.example:5432"),
        ("FATAL:  sorry, too many clients already", "db.example:5432"),
        (
            'connection to server at "db", port 6432 failed: FATAL:  password authentication failed for user "etl"',
            "db:6432",
        ),
        ("connect ECONNREFUSED 10.0.0.5:5432", "10.0.0.5:5432 db.example:5432"),
        ("""(2003, "Can't connect to MySQL server on 'shop' ([Errno 111] Connection refused)")""", "shop:3306"),
        ("""(2003, "Can't connect to MySQL server on 'shop:3306' (111)")""", "shop:3306"),
        ("com.mysql.cj.jdbc.exceptions.CommunicationsException: Communications link failure", "shop:3306"),
        ("(2006, 'MySQL server has gone away')", "shop:3306"),
        (
            "250001 (08001): Failed to connect to DB: acme-eu.snowflakecomputing.com:443. Incorrect username or password",
            "acme-eu",
        ),
        ('Could not connect to the endpoint URL: "https://lake.s3.amazonaws.com/orders"', "lake"),
        (
            "HTTPSConnectionPool(host='api.example', port=443): Max retries exceeded (Caused by NewConnectionError())",
            "api.example:443",
        ),
        ("The TCP/IP connection to the host erp, port 1433 has failed.", "erp:1433"),
        ("503 Server Error: Service Unavailable for url: https://api.example/v1/rates", "api.example"),
        ("HTTP Error 503: Service Unavailable", ""),
        ("ORA-12541: TNS:no listener", ""),
        ("[Errno 111] Connection refused", "acme-eu db.example:5432 lake shop:3306"),
    ],
)
def test_the_system_is_found_in_any_drivers_words(error, systems):
    assert says_unreachable(stored := without_values(error))
    assert systems_at_fault(stored, USED) == systems.split()


@pytest.mark.parametrize(
    "error",
    [
        "KeyError: 'connection'",
        'column "host" does not exist',
        "canceling statement due to statement timeout",
        "psycopg.OperationalError: the connection is closed",
        "FATAL:  terminating connection due to idle-in-transaction timeout",
        "permission denied for table orders",
        "(1044, \"Access denied for user 'etl'@'%' to database 'hr'\")",
        "The conn_id `shop` isn't defined",
        'relation "connection_failures" does not exist',
    ],
)
def test_other_errors_are_no_outage(error):
    assert not says_unreachable(error)
