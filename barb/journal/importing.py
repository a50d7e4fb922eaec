"""`barb trades`: files in, one atomic change to the store, and a report out."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np
import pandas as pd

from barb.amounts import in_currency
from barb.contract.text import spreadsheet_cell
from barb.data.import_log import Progress, labelled, quoted
from barb.data.importing.files import blaming, expanded_paths, small_contents
from barb.data.importing.options import TradeOptions
from barb.errors import BarbError, did_you_mean
from barb.expressions.scope import Others
from barb.journal import store
from barb.journal.clocks import ClockFinder
from barb.journal.contracts import rows_by, span_of
from barb.journal.exports import Export
from barb.journal.grouping import grouped
from barb.market.store import Store
from barb.market.timeframes import NANOS
from barb.notes import Note, counted
from barb.settings import Settings

MAX_BYTES = 200_000_000
NOTHING_STORED = "No trades are stored. Bring them in with `barb trades import FILE`."


def import_files(
    bars: Store, names: Sequence[str], options: TradeOptions, progress: Progress
) -> str:
    markets, paths, found = cache(bars.load), expanded_paths(names), []
    for done, path in enumerate(paths):
        progress(done, len(paths))
        with blaming(path.name):
            for name, content in small_contents(path, MAX_BYTES):
                digest = hashlib.sha256(content).hexdigest()[:16]
                found.append(_read(Export(name, content, options, bars), digest, markets))
    reports = []
    with store.writing():
        journal = store.read()
        for rows, heading, lines in found:
            others = journal.rows[journal.rows["digest"] != rows["digest"].iloc[0]]
            before = len(journal.fills) if len(journal.rows) else 0
            journal = journal.with_rows(pd.concat([others, rows], ignore_index=True))
            if (new := max(len(journal.fills) - before, 0)) != len(rows):
                lines.insert(1, ("New", f"{new:,} of the fills; the rest were stored already"))
            reports.append(labelled(heading, lines))
        store.write(journal)
    return "\n".join([*reports, "See them with `barb review`, or /review in the app."])


def _read(
    export: Export, digest: str, markets: Others
) -> tuple[pd.DataFrame, str, list[tuple[str, str]]]:
    """Its rows for the store, and the heading and the lines of its report."""
    name, layout, fills = export.name, export.layout, export.fills
    fills["time"], times = ClockFinder(export, markets).times()
    seconds = fills["time"] // NANOS % 60
    if layout.remark:
        export.remarks.append(layout.remark)
    elif len(fills) > 3 and fills["stamp"].str.contains(":").any() and not seconds.any():
        export.remarks.append("Its times have no seconds, as when a spreadsheet has saved it.")
    fills = _in_order(fills.reset_index(drop=True)).assign(
        file=name,
        digest=digest,
        platform=layout.platform,
        layout=layout.name + (" with ids" if fills["id"].iloc[0] else ""),
    )
    closed, unfinished = grouped(fills, export.bars.settings)
    count = f"{counted(closed['trade'].nunique(), 'trade')} from {counted(len(fills), 'fill')}"
    count += f", {span_of(closed['day'])}" if len(closed) else ""
    lines = [("Trades", count), ("Times", times), *_totals(closed)]
    notes = [*(each.note() for each in unfinished), *map(Note, dict.fromkeys(export.remarks))]
    lines += [("Warning" if note.warns else "Note", note.text) for note in notes]
    return fills[store.SCHEMA.names], f"Imported {name}: {layout.name}", lines


def _in_order(fills: pd.DataFrame) -> pd.DataFrame:
    """By time, with their keys and ranks. Within one stamp the file's order decides, or the ids if
    it is out of order."""
    newest_first = np.sign(np.diff(fills.groupby("lot")["time"].first())).sum() < 0
    fills = fills.assign(key=_keys(fills), line=-fills["lot"] if newest_first else fills["lot"])
    if fills["lot"].is_unique:
        by_id = fills["rank"].any() and not fills["time"].is_monotonic_increasing
        return fills.sort_values(["time", "rank" if by_id else "line"]).assign(rank=0)
    if not fills["rank"].any():
        fills["rank"] = _ranks_of_lots(fills)
    return fills.sort_values(["time", "rank", "line"])


def _keys(fills: pd.DataFrame) -> pd.Series:
    """What a fill is known by in any export: its id, or else its lot and a count of equal ones."""
    if fills["id"].iloc[0]:
        parts = [np.sign(fills["quantity"]), fills["price"], fills["id"]]
    else:
        lots = fills.groupby("lot")
        ends = [lots[n].transform(end) for end in ("first", "last") for n in ("time", "price")]
        parts = [fills["quantity"], *ends]
    key = sum((" " + part.astype(str) for part in parts), fills["contract"])
    return key + " " + key.groupby([fills["account"], key]).cumcount().astype(str)


def _ranks_of_lots(fills: pd.DataFrame) -> pd.Series:
    """Within one stamp, a lot leaves before the next enters, unless they entered as one."""
    lots = fills.groupby("lot")
    entries = fills.assign(
        entered=lots["time"].transform("first"),
        left=lots["time"].transform("last"),
        at=lots["price"].transform("first"),
        long=lots["quantity"].transform("first") > 0,
    ).sort_values(["entered", "left", "line"])[["entered", "at", "long"]]
    turn = (entries != entries.shift()).any(axis=1).groupby(entries["entered"]).cumsum()
    return entries["entered"] + 2 * turn + lots.cumcount()  # nanoseconds are otherwise unused


def _totals(closed: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Barb's, beside the file's own."""
    for currency, fills in closed.groupby("currency"):
        money = partial(_money, str(currency))
        gross = -(fills["quantity"] * fills["price"] * fills["point_value"]).sum()
        fees, own = fills["fee"].sum(), fills["pnl"].sum()
        if fills["fee"].isna().all():
            yield "P&L", f"{money(gross)} before fees; the file lists none"
        else:
            paid = money(fees).lstrip("+")
            yield "P&L", f"{money(gross - fees)} after {paid} in fees, {money(gross)} before"
        if fills["pnl"].notna().any():
            offs = {"before": abs(gross - own), "after": abs(gross - fees - own)}
            basis, off = min(offs.items(), key=lambda item: item[1])
            if off <= 0.005 * len(fills) + 0.002 * fills["pnl"].abs().sum():
                verdict = f"{money(off)[1:]} from Barb's" if round(off, 2) else "the same as Barb's"
                yield "File's own", f"{money(own)} {basis} fees, {verdict}"
            else:
                advice = "Check the point value, and that the file shows its P&L as money."
                yield "Warning", f"The file's own total is {money(own)}. {advice}"


def _money(currency: str, amount: float) -> str:
    sign = "-" if round(amount, 2) < 0 else "+" if round(amount, 2) else ""
    return sign + in_currency(f"{abs(amount):,.2f}", currency)


def listing(settings: Settings) -> str:
    journal = store.read()
    if journal.rows.empty:
        return NOTHING_STORED
    closed, unfinished = grouped(journal.fills, settings)
    lines = []
    for name, number in journal.numbers.items():
        own = closed[closed["account"] == name]
        lines.append(f"Account {number}: {name}, {counted(own['trade'].nunique(), 'trade')}")
        if len(own):
            lines.append(f"  {' '.join(own['symbol'].unique())}, {span_of(own['day'])}")
        lines += [f"  {each.note().text}" for each in unfinished if each.account == name]
    files = rows_by(journal.rows, ["file", "digest"]).items()
    lines += ["Files", *(f"  {name}, {counted(len(rows), 'fill')}" for (name, _), rows in files)]
    return "\n".join(lines)


def as_csv() -> str:
    """In the plain layout, which imports again."""
    journal = store.read()
    if journal.rows.empty:
        raise BarbError(NOTHING_STORED)
    fills = journal.fills
    columns = {
        "symbol": fills["contract"],
        "time": np.datetime_as_string(fills["time"].to_numpy("datetime64[ns]"), "ms", "UTC"),
        "side": np.where(fills["quantity"] > 0, "buy", "sell"),
        "quantity": fills["quantity"].abs(),
        **{name: fills[name] for name in ("price", "fee", "point_value", "currency")},
        "account": fills["account"].map(spreadsheet_cell),
        "effect": np.where(fills["closes"], "close", ""),
    }
    return pd.DataFrame(columns).to_csv(index=False, float_format="%.15g")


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
        both = both.drop_duplicates(["digest", "account", "key"], keep="last")
        store.write(journal.with_rows(both))
        (store.folder() / store.REMOVED).unlink()
    return f"Brought back {counted(len(rows), 'fill')}."
