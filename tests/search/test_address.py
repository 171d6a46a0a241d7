"""URLs are only read here. Nothing connects."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from autotune.search.address import Address
from autotune.util.errors import InputError

FORMS = [
    "postgresql://me:{}@db.example/studies",
    "postgres://me:{}@db.example:6000/studies?sslmode=require",
    "postgresql://me@db.example:6000/studies?password={}",
    "postgresql://db.example:6000/studies?user=me&password={}&sslmode=require",
    "postgresql:///studies?password={}",
    "postgresql://me@db.example/studies&password={}",
    "postgresql://me@db.example/studies?sslmode=require?PASSWORD={}",
    "postgresql://me:{}/studies",
    "postgresql:///me:{}@db.example/studies",
    "postgresql:/me:{}@db.example/studies",
    "me:{}@db.example/studies",
    "host=db.example password={}",
]


@given(st.sampled_from(FORMS), st.text("@:/?#&=%+ {}[]\\'\"\né4", max_size=3))
def test_no_part_of_a_password_is_shown_or_taken_for_a_name(form, middle):
    assume("@" not in middle or form != "postgresql://me:{}/studies")  # which would make TAIL a proper host
    try:
        address = Address(form.format(f"HEAD{middle}TAIL"))
    except InputError as error:
        shown = str(error)
    else:
        url = address.url
        complaints = [f'bad option "{name}" or value "{value}"' for name, value in url.query.items()]
        shown = f"{address} {url.username} {url.host} {url.database} {address.redact(str(complaints))}"
    assert "HEAD" not in shown
    assert "TAIL" not in shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            "postgres://me:a:/?#%40@db.example:6000/studies?sslmode=require",
            "postgresql://me:***@db.example:6000/studies",
        ),
        (" PostgreSQL://db.example/studies\n", "postgresql://db.example/studies"),
    ],
)
def test_a_plain_url_gets_the_driver_of_the_extra(text, shown):
    address = Address(text)
    assert (address.url.drivername, str(address)) == ("postgresql+psycopg", shown)


def test_a_files_path_may_hold_anything():
    assert Address("sqlite:///me@home/a@b.db").url.database == "me@home/a@b.db"
