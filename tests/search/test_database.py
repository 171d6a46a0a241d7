"""Opening, and losing, a real PostgreSQL."""

import itertools
import socket
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import optuna
import pytest

from autotune.core.machine import ISAS, Caches, Target
from autotune.measure import Failure
from autotune.search import StoreError, Study, open_store
from autotune.search.records import Trial
from autotune.util.errors import AutotuneError, InputError
from tests.search.fakes import Blocked, FakeRunner, listed, search
from tests.search.postgres import PASSWORD, TELLTALES

PROBLEM = listed(default=100, a=90, b=80, c=120)
TARGET = Target(ISAS["avx2"], Caches(), 1)
QUOTED = quote(PASSWORD, safe="")


def refusal(url, kind=AutotuneError):
    with pytest.raises(kind) as caught, open_store(None, url):
        pass
    printed = "".join(traceback.format_exception(caught.value))
    assert not any(word in printed for word in TELLTALES)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_each_way_to_write_the_url_reaches_the_same_studies(url):
    (study,) = search(None, [PROBLEM], 5, url=url)
    for other in (
        url.replace("postgresql:", "postgres:"),
        f"{url.replace(f':{QUOTED}', '')}?password={QUOTED}",
    ):
        assert search(None, [PROBLEM], 0, url=other)[0].winner() == {"name": "b"}
    with open_store(None, url) as store:
        assert optuna.load_study(
            study_name=None, storage=store.storage(study.name)
        ).best_value == pytest.approx(0.8)


def test_machines_may_start_together_on_an_empty_database(server, url):
    start = threading.Barrier(4)

    def names(_):
        start.wait()
        with open_store(None, url) as store:
            return store.names

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(names, range(4))) == [[]] * 4
    assert server.execute("SELECT format FROM autotune_format", url) == [(1,)]


@pytest.fixture
def database_with(server):
    def create(options="", *settings):
        server.execute(f"CREATE DATABASE unusual TEMPLATE template0 {options}")
        for setting in settings:
            server.execute(f"ALTER DATABASE unusual SET {setting}")
        return server.url("unusual")

    yield create
    server.execute("DROP DATABASE unusual WITH (FORCE)")


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_two_tuners_see_all_trials_at_any_isolation_level(database_with, level):
    url = database_with("", f"default_transaction_isolation = '{level}'")
    variants = list(itertools.islice(Blocked().space(TARGET), 30))
    together = threading.Barrier(2, timeout=60)

    def add(study, share):
        for variant in share:
            together.wait()
            study.add(Trial(dict(variant), "random", 1.0))
            study.sync()

    with open_store(None, url) as first, open_store(None, url) as second, ThreadPoolExecutor(2) as pool:
        studies = [Study(store, Blocked(), TARGET) for store in (first, second)]
        for study in studies:
            study.sync()
        list(pool.map(add, studies, (variants[::2], variants[1::2])))
        for study in studies:
            study.sync()
    assert [len(study.trials) for study in studies] == [30, 30]


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("ENCODING 'SQL_ASCII'", []),
        ("ENCODING 'EUC_TW'", []),  # for which Python has no codec
        ("ENCODING 'LATIN1'", ["DateStyle = 'German'", "TimeZone = 'Asia/Kathmandu'"]),
        ("", ["client_encoding = 'SQL_ASCII'", "standard_conforming_strings = off"]),
    ],
)
def test_a_databases_encoding_and_formats_do_not_matter(database_with, options, settings):
    url = database_with(options, *settings)
    failure = Failure("compile", "3→4 \\ é")
    (study,) = search(None, [PROBLEM], 5, FakeRunner(fails_to_verify={"c": failure}), url=url)
    (again,) = search(None, [PROBLEM], 0, url=url)
    assert (again.winner(), again.trials) == ({"name": "b"}, study.trials)


def test_a_newer_format_is_refused(server, url):
    search(None, [PROBLEM], 0, url=url)
    server.execute("UPDATE autotune_format SET format = 99", url)
    assert "has format 99" in refusal(url, InputError)


def test_a_record_that_cannot_be_read_is_passed_over(server, url, caplog):
    search(None, [PROBLEM], 5, url=url)
    server.execute("""UPDATE trial_user_attributes SET value_json = '7' WHERE value_json LIKE '%"c"%'""", url)
    server.execute("UPDATE study_user_attributes SET value_json = '[]' WHERE key = 'leader'", url)
    (study,) = search(None, [PROBLEM], 0, url=url)
    assert (study.winner(), len(study.trials)) == ({"name": "b"}, 3)
    assert caplog.text.count("damaged record") == 1


def test_failures_name_their_cause_and_not_the_password(server, url):
    assert "password authentication failed" in refusal(url.replace("tail9", "tail9x"))
    assert 'database "absent" does not exist' in refusal(server.url("absent"))
    assert "invalid connection option" in refusal(f"{url}?password=Zq7secret&tail9=x")
    assert "expected a URL" in refusal(url.replace("postgresql", "postgrex"), InputError)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "refused" in refusal(url.replace(f":{server.port}/", f":{deaf.getsockname()[1]}/"))


def test_the_server_will_not_wait_long_for_a_frozen_machine(url):
    with open_store(None, url) as store, store.storage("any").engine.connect() as connection:
        assert connection.exec_driver_sql("SHOW idle_in_transaction_session_timeout").scalar() == "20s"


def test_a_missing_driver_names_the_extra(url, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "kernel-autotune[postgres]" in refusal(url, InputError)


class Troubled(FakeRunner):
    def verify(self, *arguments):
        if len(self.verified) == 2:
            self.trouble()
        return super().verify(*arguments)


def test_a_run_outlasts_a_dropped_connection(server, url):
    runner = Troubled()
    others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    runner.trouble = lambda: server.execute(f"SELECT pg_terminate_backend(pid) FROM {others}", url)
    (study,) = search(None, [Blocked()], 0.25, runner, url=url)
    assert len(study.trials) > 2
    assert search(None, [Blocked()], 0, url=url)[0].trials == study.trials


@pytest.mark.slow  # Optuna tries again for some seconds
def test_a_lost_database_ends_the_search_with_one_message(server, url, caplog):
    runner = Troubled()
    runner.trouble = lambda: server.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
    with pytest.raises(
        StoreError, match=r"cannot use the store in postgresql://tuner:\*\*\*@.*does not exist"
    ):
        search(None, [Blocked()], 5, runner, url=url)
    assert not caplog.text
