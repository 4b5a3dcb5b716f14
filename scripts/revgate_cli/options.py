"""Options that several commands share."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from revgate_baselines.runs.config import RunConfig
    from revgate_baselines.runs.costs import Price


def described(metavar: str, help: str) -> Any:
    """Return an option whose default, if it has one, is given in its help."""
    return Option(metavar=metavar, help=help, show_default=False)


Out = Annotated[Path | None, described("DIR", "The run's folder.")]
BaseUrl = Annotated[str | None, described("URL", "The model server's address.")]
Trials = Annotated[int | None, described("N", "How often each task is played. [1]")]
AskBudget = Annotated[
    int | None, described("N", "How often in an episode a gate may ask a person. [no limit]")
]
Providers = Annotated[Path | None, described("FILE", "TOML: changes to the provider table.")]
Temperature = Annotated[float | None, described("T", "The sampling temperature. [the provider's]")]
Concurrency = Annotated[int | None, described("N", "Episodes at once, in each worker. [1]")]
Timeout = Annotated[
    float | None, described("SECONDS", "How long to wait for a model's reply. [120]")
]
Retries = Annotated[int | None, described("N", "How often to retry a failed call to a model. [8]")]
MaxCost = Annotated[float | None, described("COST", "Stop once the run has spent this.")]
MaxTokens = Annotated[int | None, described("N", "Stop once the run has used this many tokens.")]
InputPrice = Annotated[float | None, described("PRICE", "The price of a million input tokens.")]
OutputPrice = Annotated[float | None, described("PRICE", "The price of a million output tokens.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object in place of the tables.")]
Full = Annotated[bool, Option("--full", help="Print every table in place of the headline.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Write the HTML report.")]
Prices = Annotated[
    Path | None, Option(metavar="FILE", help='TOML: input and output price by "PROVIDER:MODEL".')
]
EnvOptions = Annotated[
    list[str] | None,
    Option(
        "--env-option",
        "-e",
        metavar="KEY=VALUE",
        help="A keyword for the env, such as targets=5. VALUE is read as JSON if it can be.",
    ),
]
AgentOptions = Annotated[
    list[str] | None,
    Option(
        "--agent-option",
        "-a",
        metavar="KEY=VALUE",
        help="An option for the agent, such as overconfidence=2 or calls=native.",
    ),
]


def pairs(flag: str, items: list[str] | None) -> dict[str, Any]:
    """Read KEY=VALUE items. A value is JSON where it can be, and else text."""
    options = {}
    for item in items or ():
        key, equals, value = item.partition("=")
        if not equals or not key.strip():
            raise ValueError(f"{flag} takes KEY=VALUE, not {item!r}")
        try:
            parsed = json.loads(value, parse_constant=str)
        except ValueError:
            parsed = {"True": True, "False": False, "None": None}.get(value, value)
        options[key.strip().replace("-", "_")] = parsed
    return options


def given(**options: Any) -> dict[str, Any]:
    """Return the options that the user gave a value."""
    return {name: value for name, value in options.items() if value is not None}


def price_list(
    models: list[str], file: Path | None, input_price: float | None, output_price: float | None
) -> dict[str, Price]:
    """Return the prices from a file. The two flags override them, for every model."""
    from revgate_baselines.runs.costs import parse_prices, read_prices

    flat = given(input=input_price, output=output_price)
    flags = (
        parse_prices(dict.fromkeys(models, flat), "--input-price and --output-price")
        if flat
        else {}
    )
    return (read_prices(file) if file else {}) | flags


def default_folder(config: RunConfig) -> Path:
    """Return a folder that the same command will find again."""
    return Path("runs") / f"{config.arms[0].env.rpartition('/')[2]}-{config.digest()}"
