"""`barb trades`: files in, one atomic change to the store, and a report out."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from barb.amounts import in_currency
from barb.contract.text import spreadsheet_cell
from barb.data.import_log import Progress, quoted
from barb.data.importing import files
from barb.data.importing.importer import blaming, expanded_paths
from barb.errors import BarbError, did_you_mean
from barb.expressions.scope import Others
from barb.journal import store
from barb.journal.clocks import ClockFinder
from barb.journal.contracts import rows_by
from barb.journal.grouping import grouped
from barb.journal.reading import Options, Reader
from barb.journal.sheet import read_sheet
from barb.market.bars import day_date
from barb.market.store import Store
from barb.market.timeframes import NANOS
from barb.notes import counted
from barb.settings import Settings

MAX_BYTES = 200 * 1024**2
NOTHING_STORED = "No trades are stored. Bring them in with `barb trades import FILE`."


def import_files(bars: Store, names: Sequence[str], options: Options, progress: Progress) -> str:
    markets, paths, found = cache(bars.load), expanded_paths(names), []
    for done, path in enumerate(paths):
        progress(done, len(paths))
        with blaming(path.name):
            if files.file_size(path) > MAX_BYTES:
                raise BarbError(f"It is over {MAX_BYTES // 1024**2} MB, the limit for one file.")
            for name, content in files.contents(path):
                found.append(_read_file(name, content.read(), options, bars, markets))
    report = []
    with store.writing():
        journal = store.read()
        for rows, lines in found:
            others = journal.rows[journal.rows["digest"] != rows["digest"].iloc[0]]
            before = len(journal.fills) if len(journal.rows) else 0
            journal = journal.with_rows(pd.concat([others, rows], ignore_index=True))
            new = len(journal.fills) - before
            lines[1] += "" if new == len(rows) else f"; {max(new, 0):,} of the fills are new"
            report += lines
        store.write(journal)
    return "\n".join([*report, "See them with `barb review`, or /review in the app."])


def _read_file(
    name: str, content: bytes, options: Options, bars: Store, markets: Others
) -> tuple[pd.DataFrame, list[str]]:
    sheet = read_sheet(content)
    layout, reader = sheet.layout, Reader(sheet, name, options, bars.settings, bars.symbols())
    fills = reader.fills()
    fills["time"], times = ClockFinder(sheet, fills, options, bars.settings, markets).times()
    if not (fills["time"] // NANOS % 60).any() and len(fills) > 3 and not layout.remark:
        reader.remarks.append("Its times have no seconds, as when a spreadsheet has saved it.")
    fills = _in_order(fills.reset_index(drop=True)).assign(
        file=name,
        digest=hashlib.sha256(content).hexdigest()[:16],
        platform=layout.platform,
        layout=layout.name + (" with ids" if fills["id"].iloc[0] else ""),
    )
    closed, unfinished = grouped(fills, bars.settings)
    days = " to ".join(
        map(str, dict.fromkeys(map(day_date, closed["day"].agg(["min", "max"]).dropna())))
    )
    count = f"{counted(closed['trade'].nunique(), 'trade')} from {counted(len(fills), 'fill')}"
    lines = [("Trades", f"{count}, {days}".rstrip(", ")), ("Times", times), *_totals(closed)]
    lines += [("Warning" if (note := u.note()).warns else "Note", note.text) for u in unfinished]
    lines += [
        ("Note", remark) for remark in [*dict.fromkeys(reader.remarks), layout.remark] if remark
    ]
    report = [f"Imported {name}: {layout.name}", *(f"  {a:<12}{b}" for a, b in lines)]
    return fills[store.SCHEMA.names], report


def _in_order(fills: pd.DataFrame) -> pd.DataFrame:
    """By time, with their keys and ranks. Within one stamp the file's order decides, or the ids if
    it is out of order. Among lots, one leaves before the next enters."""
    lots, time = fills.groupby("lot"), fills["time"]
    ends = [lots[name].transform(end) for end in ("first", "last") for name in ("time", "price")]
    content = [np.sign(fills["quantity"]), fills["price"], fills["id"]]
    content = content if fills["id"].iloc[0] else [fills["quantity"], *ends]
    key = sum((" " + each.astype(str) for each in content), fills["contract"])
    key += " " + key.groupby([fills["account"], key]).cumcount().astype(str)
    newest_first = np.sign(np.diff(lots["time"].first())).sum() < 0
    fills = fills.assign(key=key, line=fills["lot"] * (-1 if newest_first else 1))
    if fills["lot"].is_unique:
        by_id = fills["rank"].any() and not time.is_monotonic_increasing
        return fills.sort_values(["time", "rank" if by_id else "line"]).assign(rank=0)
    if not fills["rank"].any():
        long = lots["quantity"].transform("first") > 0
        entries = fills.assign(entered=ends[0], at=ends[1], left=ends[2], long=long)
        entries = entries.sort_values(["entered", "left", "line"])[["entered", "at", "long"]]
        turn = (entries != entries.shift()).any(axis=1).groupby(entries["entered"]).cumsum()
        fills["rank"] = ends[0] + 2 * turn + lots.cumcount()  # nanoseconds are otherwise unused
    return fills.sort_values(["time", "rank", "line"])


def _totals(closed: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Barb's, beside the file's own."""
    for currency, fills in closed.groupby("currency"):

        def money(amount: float, currency: str = str(currency)) -> str:
            sign = "-" if round(amount, 2) < 0 else "+" if round(amount, 2) else ""
            return sign + in_currency(f"{abs(amount):,.2f}", currency)

        gross = -(fills["quantity"] * fills["price"] * fills["point_value"]).sum()
        fees, own = fills["fee"].sum(), fills["pnl"].sum()
        if fills["fee"].isna().all():
            yield "P&L", f"{money(gross)} before fees, of which the file has none"
        else:
            yield "P&L", f"{money(gross - fees)}: {money(gross)}, and {money(-fees)} in fees"
        if fills["pnl"].notna().any():
            off, basis = min(
                (gross - own, "before"), (gross - fees - own, "after"), key=lambda p: abs(p[0])
            )
            if abs(off) <= 0.005 * len(fills) + 0.002 * fills["pnl"].abs().sum():
                verdict = f"{money(off)[1:]} from Barb's" if round(off, 2) else "the same as Barb's"
                yield "File's own", f"{money(own)} {basis} fees, {verdict}"
            else:
                advice = "Check the point value, and that the file shows its P&L as money."
                yield "Warning", f"The file's own total is {money(own)}. {advice}"


def listing(settings: Settings) -> str:
    journal = store.read()
    if journal.rows.empty:
        return NOTHING_STORED
    closed, unfinished = grouped(journal.fills, settings)
    lines = []
    for number, name in enumerate(journal.accounts, 1):
        if name:
            own = closed[closed["account"] == name]
            lines.append(f"Account {number}: {name}, {counted(own['trade'].nunique(), 'trade')}")
            if len(own):
                days = f"{day_date(own['day'].min())} to {day_date(own['day'].max())}"
                lines.append(f"  {' '.join(own['symbol'].unique())}, {days}")
            lines += [f"  {each.note().text}" for each in unfinished if each.account == name]
    sizes = rows_by(journal.rows, ["file", "digest"])
    return "\n".join(
        [*lines, "Files", *(f"  {f}, {counted(len(n), 'fill')}" for (_, f), n in sizes.items())]
    )


def as_csv() -> str:
    """In the plain layout, which imports again."""
    journal = store.read()
    if journal.rows.empty:
        raise BarbError(NOTHING_STORED)
    fills = journal.fills
    return (
        fills[["contract"]]
        .set_axis(["symbol"], axis=1)
        .assign(
            time=np.datetime_as_string(fills["time"].to_numpy("datetime64[ns]"), "ms", "UTC"),
            side=np.where(fills["quantity"] > 0, "buy", "sell"),
            quantity=fills["quantity"].abs(),
            price=fills["price"],
            fee=fills["fee"],
            account=fills["account"].map(spreadsheet_cell),
            point_value=fills["point_value"],
            currency=fills["currency"],
            effect=np.where(fills["closes"], "close", ""),
        )
        .to_csv(index=False, float_format="%.15g")
    )


def remove(name: str | None) -> str:
    """A file's fills, an account's, or with None all. The last that were removed can come back."""
    with store.writing():
        journal = store.read()
        rows, accounts = journal.rows, store.with_accounts(journal.rows)["account"]
        gone = (rows["file"] == name) | (accounts == name) | (name is None)
        if not gone.any():
            hint = did_you_mean(name or "", [*rows["file"].unique(), *journal.accounts])
            unknown = f"No file or account is named {quoted(name)}.{hint} See `barb trades list`."
            raise BarbError(unknown if len(rows) else NOTHING_STORED)
        store.write(store.Journal(rows[gone]), store.REMOVED)
        store.write(journal.with_rows(rows[~gone]))
    return f"Removed {counted(gone.sum(), 'fill')}. `barb trades remove --undo` brings them back."


def restore() -> str:
    with store.writing():
        journal, rows = store.read(), store.read(store.REMOVED).rows
        if rows.empty:
            raise BarbError("No removed trades are left to bring back.")
        both = pd.concat([rows, journal.rows], ignore_index=True)
        store.write(
            journal.with_rows(both.drop_duplicates(["digest", "account", "key"], keep="last"))
        )
        (store.folder() / store.REMOVED).unlink()
    return f"Brought back {counted(len(rows), 'fill')}."
