import pytest

from msop_harness.data.rows.saved_records import answer_key


def having(*names):
    return {"type": "object", "properties": {name: {} for name in names}}


BILL = {"shop": "North", "total": 2}


@pytest.mark.parametrize(
    ("value", "schema", "key"),
    [
        (BILL, having("shop", "total"), None),
        ({"status": "ok", "cost": None, "data": BILL}, having("shop", "total"), "data"),
        ({"status": "ok", "cost": None, "data": BILL}, having("shop", "total", "status", "cost"), "data"),
        ({"status": "error", "data": None}, having("shop", "total"), "data"),
        ({"model": "m", "text": "I cannot read it."}, having("shop", "total"), "text"),
        ({"data": None, "response_text": '{"shop": "North"}'}, having("shop", "total"), "response_text"),
        ({"title": "Sales", "data": [1, 2]}, having("title", "data"), None),
        ({"title": "Sales", "text": "unasked"}, having("title"), None),
        ({"status": "ok", "data": {"title": "Sales", "data": [1]}}, having("title", "data"), "data"),
        ({"data": [BILL]}, {"type": "array"}, "data"),
        ({"title": "Sales", "data": BILL}, None, None),
        ({"time_sec": 2, "data": BILL}, None, "data"),
        ({"extractedData": BILL}, None, "extractedData"),
        ([BILL], None, None),
    ],
)
def test_the_key_that_holds_the_answer(value, schema, key):
    assert answer_key(value, schema) == key
