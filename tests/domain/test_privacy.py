import json

import pytest

from tests.events import commit
from wakeline.domain.credentials import without_secrets
from wakeline.domain.privacy import PrivacySettings, shown_commit, shown_error

# Each driver's own words, with the value between « and ».
WITH_VALUES = [
    'duplicate key value violates unique constraint "users_email_key"\nDETAIL:  Key (email)=«(a@b.c)» already exists.',
    'Key (id, lower(name))=«(1, o\'brien (x))» is not present in table "users".',
    'null value in column "id" violates not-null constraint\nDETAIL:  Failing row contains «(null, x).»',
    'invalid input syntax for type integer: «"abc"»\nCONTEXT:  COPY t, line 1, column id: «"abc"»',
    'value "«99999999999»" is out of range for type integer',
    "syntax error at or near \"«'hunter2'»\"\nLINE 1: CREATE USER u PASSWORD '«hunter2»' x",
    "column \"fax\" does not exist\nLINE 1: «...ter2 x»' AND fax = '«y»'",
    "LINE 4: «the end of a long text»', fax FROM t",
    "(DataError)\n[SQL: INSERT INTO t VALUES (%(a)s, '«x]»')]\n[parameters: «{'a': 5, 'b': [1]}»]\n(Background)",
    "Execution failed on sql 'select * from t where a = '«+44 1»' and b like '«%x%»'': no such column: a",
    "(1062, \"Duplicate entry '«O'Brien»' for key 'users.name'\")",
    "(1366, \"Incorrect integer value: '«abc»' for column 'id' at row 1\")",
    "You have an error in your SQL syntax; check the right syntax to use near '«BY 'hunter2'»' at line 1",
    "100038 (22018): Numeric value '«abc»' is not recognized",
    'Duplicate row detected during DML action\nRow Values: «[1, "x"]»',
    "Cannot insert duplicate key in object 'dbo.t'. The duplicate key value is «(x, 1).»",
    "400 Bad int64 value: «abc»",
    "[CAST_INVALID_INPUT] The value '«abc»' of the type \"STRING\" cannot be cast",
    "cannot resolve 'fax' given input columns: [id];\n+- «Filter (name#1 = Jo)»",
    'Constraint Error: Duplicate key "«email: x»" violates primary key constraint',
    "ValueError: could not convert string to float: '«it's 5»'",
    "Query failed: COPY INTO t FROM @s CREDENTIALS=(UNHEARD_OF='«hunter2»') because it isn't allowed",
    "ORA-00922: missing option in CREATE USER u IDENTIFIED BY «hunter2»",
    'could not run update t set a = "«x»" where name = "«y z»"',
    "could not run DO «$$ begin hunter2 end $$»",
    "'«Jo»' is not a valid Status, where type='«x»'",
    "DETAIL:  Failing row contains «(1, 5 High St\nLeeds, null).»\nCONTEXT:  x",
    "Key (address)=«(5 High St\nLeeds)» already exists.",
    "Partition key of the failing row contains «(name) = (Jo).»",
    "row with column values «(ID:7)» already exists",
    "CHECK constraint c violated by row with values:\n - name : «Jo»\n - age : «41»",
    "E11000 duplicate key error index: ssn_1 dup key: «{ ssn: 123 }»",
    "Value cannot be cast to date: «Jo»",
    "Invalid NUMERIC value: «Jo»",
    "CSV parse error: Expected 3 columns, got 2: «Jo,41»",
    "could not parse `«Jo»` as dtype `i64`",
    "[type=int_parsing, input_value=«41.5, input_type=float]»",
    "invalid value “«Jo»”",
    "TrinoUserError(message=\"line 1:8: Column 'fax' is not '«Jo»' here\", query_id=1)",
    "404 Client Error: Not Found for url: https://hooks.example.org/«services/T0/B0/hunter2»",
    "Max retries exceeded with url: /«v1/people?appid=hunter2» (Caused by X)",
    "GET https://h/people?«name=Jo&appid=hunter2» failed",
    "no account for «jo@example.org»",
    "bad connection string host=db password=«hunter2» dbname=shop",
]
WITH_NAMES = [
    'column "Order Date" does not exist\nLINE 3:   SELECT id, "Order Date", order...\n                     ^',
    'column o.net does not exist\nHINT:  Perhaps you meant to reference the column "o.cost".',
    'syntax error at or near "FROM"',
    'syntax error at or near ")"',
    "Path does not exist: abfss://raw@lake.dfs.core.windows.net/t",
    'connection to server at "127.0.0.1", port 5432 failed: Connection refused',
    "(1054, \"Unknown column 'fax' in 'field list'\")",
    "(1146, \"Table 'shop.t' doesn't exist\")",
    "(2013, 'Lost connection to MySQL server during query')",
    "SQL compilation error: error line 1 at position 7\ninvalid identifier 'FAX'",
    "('42S22', \"[SQL Server]Invalid column name 'fax'. (207)\")",
    'ORA-00904: "T"."FAX": invalid identifier',
    'Referenced column "fax" not found in FROM clause!\nCandidate bindings: "t.id", "t.name"',
    "A column with name `fax` cannot be resolved. Did you mean one of the following? [`id`]",
    "'email'",
    "KeyError: 'email'",
    "\"['email', 'fax'] not in index\"",
    "KeyError: \"None of [Index(['fax'], dtype='object')] are in the [columns]\"",
    "'DataFrame' object has no attribute 'fax'",
    'unable to find column "fax"; valid columns: ["id", "name"]',
    "[Errno 2] No such file or directory: '/data/t.csv'",
    'File "/dags/load.py", line 3, in run',
    "the task's state isn't what the workers' log says",
]


@pytest.mark.parametrize("marked", WITH_VALUES)
def test_an_error_loses_its_values_and_nothing_else(marked):
    parts = marked.replace("»", "«").split("«")
    shown = shown_error("".join(parts), keep_values=False)
    assert shown == "***".join(parts[::2])
    assert shown_error(shown, keep_values=False) == shown


@pytest.mark.parametrize("error", WITH_NAMES)
def test_an_error_keeps_the_names_that_explain_it(error):
    assert shown_error(error, keep_values=False) == error


def test_a_caret_goes_when_its_line_has_changed():
    assert shown_error("LINE 1: a = 'xyzzy' b\n                    ^", False) == "LINE 1: a = '***' b"


def test_where_values_are_kept_an_error_still_loses_credentials():
    assert shown_error("Key (id)=(7) at mysql://u:p@h/d", True) == "Key (id)=(7) at mysql://h/d"
    assert shown_error("LINE 1: ALTER ROLE u PASSWORD 'hunter2'", True) == "LINE 1: ALTER ROLE u PASSWORD '***'"


@pytest.mark.parametrize(
    "text",
    [
        "Server=db;Uid=u;Pwd={hunter2;x};",
        "jdbc:oracle:thin:scott/hunter2@db:1521/x",
        '{"fs.azure.account.key.a.dfs.core.windows.net":"hunter2"}',
        r"{\"aws_secret_access_key\": \"hunter2\"}",
        "curl -H 'Authorization: Basic hunter2'",
        "mysql --password hunter2",
        "mysqldump -h db -P 3306 -phunter2 shop",
        "curl -s -u jo:hunter2 h",
        "curl -H 'X-Api-Key: hunter2' -u jo:hunter2 h",
        "sync --api-key hunter2",
        "password: hunter2",
        "X-Auth-Token: hunter2",
        "sent Bearer hunter2hunter2hunter2",
        "DB_PASSWORD_PROD=hunter2 DB_PASS=hunter2",
    ],
)
def test_credentials_are_found_in_free_text(text):
    assert "hunter2" not in without_secrets(text)


@pytest.mark.parametrize(
    "text", ["The bearer of a token: see the policy.", "tokens=5", "secretary=jo", "PASS=5", "(using password: NO)"]
)
def test_prose_is_not_taken_for_credentials(text):
    assert without_secrets(text) == text


PARAMETERS = {
    "mode": "Overwrite",
    "predicate": json.dumps(["((email#12 = Jo Smith) AND (cast(age#3L as int) IN (41,42)))"]),
    "mergePredicate": "t.id = s.id AND t.`email` <> 'jo@example.id'",
    "properties": '{"fs.s3a.secret.key":"hunter2"}',
    "isManaged": "false",
}


def test_a_commit_loses_its_literals_and_its_user():
    shown = shown_commit(
        commit("/t", 1, 0, "id long, Email string", parameters=PARAMETERS, user="jo"), keep_values=False
    )
    assert (shown.user, shown.parameters) == (
        None,
        PARAMETERS
        | {
            "predicate": '["((email#12 = ***) AND (cast(age#3L as int) IN (***,***)))"]',
            "mergePredicate": "t.id = s.id AND t.`email` <> '***'",
            "properties": "***",
        },
    )


def test_where_values_are_kept_a_commit_loses_only_credentials():
    shown = shown_commit(commit("/t", 1, 0, parameters=PARAMETERS, user="jo"), keep_values=True)
    assert (shown.user, shown.parameters) == ("jo", PARAMETERS | {"properties": '{"fs.s3a.secret.key":"***"}'})


def test_the_statements_of_a_task_go_with_it():
    privacy = PrivacySettings(("prod/billing.price",))
    assert [privacy.keeps_values("prod", name) for name in ("billing.price.query.2", "billing.load")] == [True, False]
