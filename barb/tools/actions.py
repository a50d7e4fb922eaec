"""The card actions that tools share. A tool lists those that suit its cards."""

from barb.contract.backend import CardAction

KEEP = CardAction(
    key="k", label="keep", kind="keep", help="Keep it in the playbook, to watch it on new days"
)
STRESS = CardAction(
    key="s",
    label="stress",
    kind="run",
    tool="stress_backtest",
    help="Stress it: is it an edge or luck?",
)
CHALLENGE = CardAction(
    key="p",
    label="pass",
    kind="form",
    tool="challenge_backtest",
    help="Would it pass a funded-account evaluation?",
)
COMPARE = CardAction(
    key="c",
    label="compare",
    kind="compare",
    tool="compare_backtests",
    help="Compare it with other backtests in the chat",
)
