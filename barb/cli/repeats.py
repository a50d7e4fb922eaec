"""A flag given twice. The last counts, so a script can override its defaults, and Barb says so."""

from collections.abc import Iterator, Sequence

import click


def overridden(command: click.Command, words: Sequence[str]) -> Iterator[str]:
    """A sentence for each flag that takes one value and was given different ones."""
    if isinstance(command, click.Group):
        inner = command.get_command(click.Context(command), words[0]) if words else None
        yield from overridden(inner, words[1:]) if inner else ()
        return
    flags = [flag for flag in command.params if isinstance(flag, click.Option) and not flag.is_flag]
    keeping_all = click.Command(
        command.name,
        params=[click.Option([*flag.opts, str(flag.name)], multiple=True) for flag in flags],
        add_help_option=False,
    )
    given = keeping_all.make_context(
        command.name, list(words), resilient_parsing=True, ignore_unknown_options=True
    ).params
    for flag in flags:
        *earlier, used = given[str(flag.name)] or [""]
        lost = [f"'{value}'" for value in dict.fromkeys(earlier) if value != used]
        if lost and not flag.multiple:
            yield f"{flag.opts[0]} takes one value: using '{used}', not {' or '.join(lost)}."
