"""The account in which strategies trade."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from barb.backtest.amounts import Money
from barb.errors import BarbError
from barb.requests import COMMON, Request, in_any_case


class Account(Request):
    capital: Annotated[Money | None, COMMON] = Field(
        default=None, description="The account at the start. Turns on percent figures and sizes."
    )
    trade_as: str | None = Field(
        default=None, description="Trade another contract on these bars, such as MNQ on NQ."
    )
    daily_loss_limit: Money | None = Field(
        default=None, description="Leave and stop for the day once it has lost this much money."
    )
    orders_work: Literal["session", "all"] = Field(
        default="session", description="all keeps stops and targets live outside the session."
    )

    @field_validator("capital", "daily_loss_limit")
    @classmethod
    def _above_zero(cls, amount: float | None) -> float | None:
        if amount == 0:
            raise BarbError("Give an amount above 0, or leave this out.")
        return amount

    @field_validator("trade_as")
    @classmethod
    def _as_a_symbol(cls, symbol: str | None) -> str | None:
        return symbol and symbol.strip().upper().removeprefix("/")

    _any_case = field_validator("orders_work", mode="before")(in_any_case)
