"""`record`: a real download becomes a saved case."""

import click


@click.command()
def record() -> None:
    """Save a real download as a case."""
    raise click.UsageError("record is not built yet")
