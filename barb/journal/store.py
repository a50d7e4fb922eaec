"""The stored fills: those of every imported file, whole, in one private Parquet file.

Overlaps are settled on reading, so that removing one file leaves all that the others hold.
"""

import json
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from barb.data.saving import locked
from barb.errors import BarbError
from barb.folders import data_folder, write_whole
from barb.market.timeframes import NANOS

FORMAT_VERSION = 1
CURRENT, REMOVED = "fills.parquet", "removed.parquet"
_TEXTS = ("file", "digest", "platform", "layout", "account", "key")
SCHEMA = pa.schema(
    {
        # `account` is empty where the file names none. `key` is the same for a row in any export
        # of its layout, and differs between the equal rows of one file.
        **dict.fromkeys((*_TEXTS, "symbol", "contract", "profile", "currency"), pa.string()),
        "time": pa.int64(),  # nanoseconds since 1970, UTC
        "rank": pa.int64(),  # puts the fills of lots in order within one time, across files too
        "quantity": pa.float64(),  # below 0 for a sale
        "price": pa.float64(),
        "fee": pa.float64(),  # NaN where the file has none
        "point_value": pa.float64(),
        "closes": pa.bool_(),  # the file says so
    }
)


@dataclass(frozen=True, eq=False)
class Journal:
    rows: pd.DataFrame  # the files in the order of their import, each in the order of its fills
    accounts: tuple[str, ...] = ()  # one is known by its place here, from 1, which never changes

    @property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.accounts, 1) if name}

    def with_rows(self, rows: pd.DataFrame) -> "Journal":
        """An account that is gone leaves its place empty."""
        present = dict.fromkeys(with_accounts(rows)["account"].unique())
        kept = [name if name in present else "" for name in self.accounts] if present else []
        return Journal(rows, (*kept, *(name for name in present if name not in kept)))

    @cached_property
    def fills(self) -> pd.DataFrame:
        """Each fill once, in the order of time."""
        rows = with_accounts(self.rows.reset_index(drop=True))
        rows["began"] = rows.groupby("digest")["time"].transform("min")
        rows = _in_one_layout(rows.drop_duplicates(["layout", "account", "key"], keep="last"), rows)
        return rows.sort_values(["time", "rank", "began"], kind="stable", ignore_index=True)


def account_number(name: str, numbers: dict[str, int]) -> int | None:
    """By its name, or by the number that stands for it wherever the model could see."""
    known = {each.casefold(): number for each, number in numbers.items()}
    return (known | {str(n): n for n in numbers.values()}).get(name.strip().casefold())


def with_accounts(rows: pd.DataFrame) -> pd.DataFrame:
    """Fills that name no account are of one that shares some of them, or else the platform's."""
    rows = rows.assign(second=rows["time"] // NANOS, buys=rows["quantity"] > 0)
    same, unnamed = ["contract", "second", "buys", "price"], rows["account"] == ""
    if unnamed.all() or not unnamed.any():
        return rows.assign(account=rows["platform" if unnamed.any() else "account"])
    for platform, own in rows[unnamed].groupby("platform"):
        named = rows[~unnamed & rows["platform"].isin([platform, "Plain"])]
        shared = named.merge(own[same].drop_duplicates())["account"].mode()
        mine = unnamed & (rows["platform"] == platform)
        rows.loc[mine, "account"] = next(iter(shared), platform)
    return rows


def _in_one_layout(fills: pd.DataFrame, files: pd.DataFrame) -> pd.DataFrame:
    """Two reports of one account show the same trading as orders, fills or lots, which can't be
    matched row by row. For the time that both cover, one with fees, or with seconds, is used."""
    where = ["account", "contract"]
    if fills["layout"].nunique() < 2:
        return fills
    files = files.assign(has_fees=files["fee"].notna(), exact=files["second"] % 60 != 0)
    merits = files.groupby("layout", sort=False)[["has_fees", "exact"]].any()
    merits = merits.sort_values(["has_fees", "exact"], ascending=False, kind="stable")
    fills = fills.assign(place=merits.index.get_indexer(pd.Index(fills["layout"])))
    fills["until"] = fills["second"] + 59 * ~fills["layout"].map(merits["exact"])
    spans = files.groupby([*where, "layout", "digest"])["second"].agg(["min", "max"]).reset_index()
    own, covered = fills.groupby(where).indices, pd.Series(False, fills.index)
    for account, contract, layout, _, first, last in spans.itertuples(index=False):
        some = fills.iloc[own[account, contract]]
        worse = some["place"] > merits.index.get_loc(layout)
        covered[some.index[worse & (some["until"] >= first) & (some["second"] <= last)]] = True
    return fills[~covered]


def folder() -> Path:
    return data_folder() / "trades"


def read(name: str = CURRENT) -> Journal:
    path = folder() / name
    try:
        table = pq.read_table(pa.BufferReader(path.read_bytes()), page_checksum_verification=True)
        about = json.loads(table.schema.metadata[b"barb"])
        if about["version"] <= FORMAT_VERSION:
            return Journal(table.select(SCHEMA.names).to_pandas(), tuple(about["accounts"]))
    except FileNotFoundError:
        return Journal(SCHEMA.empty_table().to_pandas())
    except PermissionError as error:
        raise BarbError(f"Can't read {path}: {error.strerror}.") from None
    except (OSError, pa.ArrowException, ValueError, KeyError, TypeError):
        raise BarbError(
            f"The stored trades are damaged ({path}). Restore that file from a backup, or delete "
            "it and import the trades again."
        ) from None
    raise BarbError("The trades were stored by a newer Barb. Upgrade Barb to open them.")


def write(journal: Journal, name: str = CURRENT) -> None:
    """Whole or not at all. It belongs inside `writing`."""
    about = json.dumps({"version": FORMAT_VERSION, "accounts": journal.accounts})
    table = pa.Table.from_pandas(journal.rows, SCHEMA).replace_schema_metadata({"barb": about})
    content = pa.BufferOutputStream()
    pq.write_table(table, content, write_page_checksum=True)
    write_whole(folder() / name, content.getvalue().to_pybytes(), private=True)


def writing() -> AbstractContextManager[None]:
    return locked(folder() / ".lock", "the trades")
