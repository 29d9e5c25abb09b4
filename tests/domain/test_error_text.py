import pytest

from wakeline.domain.error_text import reason_of, shortened

START = "Traceback (most recent call last):\n"
FRAME = '  File "/dags/load.py", line 7, in load\n    frame[name]\n    ~~~~~^^^^^^\n'
CHAINED = f"{START}{FRAME}KeyError: 1\n\nDuring handling of the above exception, another exception occurred:\n\n{START}"


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ("", ""),
        ("\njava.io.IOException: full\n\tat Writer.write", "java.io.IOException: full"),
        (f"{START}{FRAME}ValueError: no fax\nHINT: add it", "ValueError: no fax"),
        (f"{CHAINED}{FRAME}ValueError: no fax", "ValueError: no fax"),
        (f"{START}{FRAME * 300}ValueError: no fax", "ValueError: no fax"),
        (START + FRAME, START.strip()),
    ],
)
def test_an_errors_reason_is_found_and_survives_shortening(error, reason):
    assert len(shortened(error, 2000)) <= 2000
    assert reason_of(error) == reason_of(shortened(error, 2000)) == reason
