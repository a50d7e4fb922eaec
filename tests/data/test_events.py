"""`barb data events`: files of dates as people save them, and the lists that are stored."""

import shutil
from pathlib import Path

import pytest

from barb.data.commands import run_data_command
from barb.errors import BarbError
from barb.market.events import events_path
from barb.settings import Settings

VERSION_1 = """{"version": 1, "lists": {"NVDA": {
  "events": [{"day": "2024-02-21", "at": "16:20:00", "scheduled": true}],
  "covers": [["2024-01-01", "2024-03-31"]]}}}"""


def events(*words):
    return run_data_command(["events", *map(str, words)], Settings())


@pytest.fixture
def add(tmp_path):
    def adding(text, *options, encoding="utf-8"):
        (tmp_path / "earnings.csv").write_text(text, encoding, newline="")
        return events(tmp_path / "earnings.csv", *options)

    return adding


def dates(name="earnings"):
    return [" ".join(line.split(",")[:2]).strip() for line in events("--name", name).split()[1:]]


@pytest.mark.parametrize(
    "text",
    [
        "2024-02-21\n2024-05-22",
        "2024-05-22 00:00:00\r\n2024-02-21 00:00:00\r\n2024-05-22 00:00:00\r\n\r\n",
        "My dates;\n;\nDatum;Notiz\n21.02.2024;gut, 5,16\n22.05.2024;größer\n",
        'Quarter,Date,EPS\nQ4,"Feb 21, 2024",5.16\nQ1,"May 22, 2024",6.12\n',
        'date,note\n2024-02-21,"beat,\nand raised"\n2024-05-22,\n---\n',
        "Feb 21, 2024\nMay 22, 2024\n",
        "period end\tdate\n1/28/2024\t2/21/2024\n4/28/2024\t5/22/2024\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_dates_as_people_save_them(add, text, encoding):
    assert add(text, encoding=encoding) == (
        "EARNINGS: 2 dates, 2 new. event('EARNINGS') is known from 2024-02-21 to 2024-05-22."
    )
    assert dates() == ["2024-02-21", "2024-05-22"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("date,time\n2024-02-21,4:20 PM", []),
        ("2024-02-21,16:20", []),
        ("2024-02-21T21:20:00Z", []),
        ("Date,Time (UTC)\n2024-02-21,21:20", []),
        ("2024-02-22 06:20", ["--tz", "Asia/Tokyo"]),
    ],
)
def test_times_are_kept_as_new_yorks(add, text, options):
    add(text, *options)
    assert dates() == ["2024-02-21 16:20"]


def test_a_time_in_words_is_left_out_and_said(add):
    assert add("date,time\n2024-02-21,AMC").endswith("1 date, since 'AMC' is not a time.")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("01/02/2024\n03/04/2024", [], "--date-order dmy"),
        ("2024-02-21\n2024-02-30", [], "Line 2 has no date"),
        ("2024-02-30\n2024-03-21", [], "Line 1 has no date"),
        ("13/02/2024", ["--date-order", "mdy"], "not a date in that order"),
        ("from,to\n2024-02-21,2024-02-22", [], "2 columns of dates"),
        ("date,scheduled\n2024-02-21,maybe", [], "true or false"),
        ("date,event\n2024-02-21,A\n2024-02-22,", [], "names no event"),
        ("2024-02-21", ["--name", "opex"], "exchange's calendar"),
        ("2024-02-21", ["--until", "2024-01-01"], "widen"),
        ('2024-02-21,"open\n2024-05-22,x', [], "can't be read as CSV"),
        ("", [], "holds no dates"),
        pytest.param("2024-02-21\n" * 100_000, [], "over 1 MB", id="long"),
    ],
)
def test_a_bad_file_is_refused_and_stores_nothing(add, text, options, message):
    with pytest.raises(BarbError, match=message):
        add(text, *options)
    assert not events_path().exists()


def test_a_file_may_hold_several_events_and_a_name_picks_one(add):
    calendar = "date,event\n2024-01-25,ECB\n2024-02-01,BoE rate\n2024-03-07,ECB"
    add(calendar, "--name", "ecb")
    assert "BOE" not in events()
    assert "ECB: 2 dates, 0 new." in add(calendar)
    assert dates("boe rate") == ["2024-02-01"]


def test_a_list_is_extended_only_as_far_as_nothing_can_be_missing(add):
    assert add("2028-01-13\n2028-02-10", "--name", "CPI").endswith("2010-01-01 to 2028-02-10.")
    assert add("2028-04-13", "--name", "CPI", "--until", "2028-04-30").endswith(
        "2010-01-01 to 2028-02-10 and 2028-04-13 to 2028-04-30."
    )
    assert add("2028-03-10", "--name", "CPI").endswith("from 2010-01-01 to 2028-04-30.")
    assert events("--remove", "cpi").endswith("The dates that ship with Barb stay.")
    assert dates("CPI")[-1] == "2027-12-10 08:30"


def test_an_estimates_dates_extend_gdp_as_far_as_none_can_be_missing(add):
    assert add("2028-01-27\n2028-04-27", "--name", "GDP_ADVANCE").endswith(
        "event('GDP') is known from 2010-01-01 to 2028-01-27 and 2028-04-27 to 2028-04-27."
    )
    assert add("date,event\n2028-02-24,GDP_SECOND\n2028-03-30,GDP_THIRD").endswith(
        "event('GDP') is known from 2010-01-01 to 2028-04-27."
    )
    assert dates("GDP")[-4:] == ["2028-01-27", "2028-02-24", "2028-03-30", "2028-04-27"]


def test_lists_that_the_first_release_wrote_open_whole():
    events_path().parent.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "released/0.1.0/events.json", events_path())
    before = events_path().read_bytes()
    assert dates("NVDA") == ["2024-02-21 16:20"]
    assert dates("CPI").count("2027-01-13 08:30") == 1  # which now ships with Barb too
    assert dates("GDP").count("2027-01-28 08:30") == 1
    assert "Barb and yours  2010-01-01 to 2027-12-31" in events()
    assert events_path().read_bytes() == before


def test_printed_dates_can_be_added_again(add):
    printed = events("--name", "FOMC")
    assert "2020-03-15,17:00,FOMC,false" in printed
    add(printed, "--name", "copy")
    assert events("--name", "copy") == printed.replace("FOMC", "COPY")


@pytest.mark.parametrize(
    ("stored", "message"),
    [(VERSION_1, None), ('{"version": 2}', "newer Barb"), (VERSION_1[:40], "damaged")],
)
def test_stored_lists_open_or_are_left_alone(add, stored, message):
    events_path().parent.mkdir(parents=True)
    events_path().write_text(stored)
    if message is None:
        add("2024-05-22")
        assert dates("nvda") == ["2024-02-21 16:20"]
        return
    with pytest.raises(BarbError, match=message):
        add("2024-05-22")
    assert events_path().read_text() == stored
