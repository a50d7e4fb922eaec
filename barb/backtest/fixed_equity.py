"""A spec whose sizes stay as at its starting capital, as each attempt at an evaluation begins."""

import re
from typing import Any

from barb.amounts import share_in
from barb.backtest.spec import Spec
from barb.backtest.strategy import MAX_LEVERAGE, Strategy, is_capped
from barb.market import Instrument

_EQUITY = re.compile(r"\bequity\b(\s*\(\s*\))?")


def at_starting_capital(spec: Spec, contract: Instrument) -> Spec:
    """It has no capital left to lose, so it is never wiped out."""
    if (capital := spec.capital) is None:
        return spec

    def fixed(name: str, given: Any) -> Any:
        if isinstance(given, dict):
            return {key: fixed(key, value) for key, value in given.items()}
        if isinstance(given, tuple):
            return [fixed(name, each) for each in given]
        if name in ("risk_per_trade", "position"):
            return share_in(given) * capital or given
        if isinstance(given, str) and "equity" not in spec.map:
            return _EQUITY.sub(f"{capital:.15g}", given)
        return given

    def sized(strategy: Strategy) -> Strategy:
        fields = fixed("", strategy.model_dump())
        for step, own in zip(
            strategy.sized.values(), [fields, *(fields["add"] or ())], strict=True
        ):
            if is_capped(step, contract):
                own["position"] = MAX_LEVERAGE * capital
        return Strategy.parse(fields)

    names = {name: fixed("", text) for name, text in spec.map.items()}
    return spec.but(capital=None, map=names, strategy=list(map(sized, spec.strategies)))
