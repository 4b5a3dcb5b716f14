"""Names, prose, tables and code that vary with the seed."""

from __future__ import annotations

from datetime import timedelta
from random import Random

from revgate_envs.workspace.state import START


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


NAMES = _words("""
    alder amber aspen basalt birch bramble cedar cinder clover cobalt coral delta dune ember fennel
    fern flint garnet harbor hazel heron indigo jasper juniper kestrel larch linden maple marlin
    meadow nettle onyx osprey pebble quartz raven rowan saffron sorrel tamarind thistle umber willow
""")
"""For projects, hosts and accounts."""
TOPICS = _words("""
    accounts addresses alerts baskets billing bookings catalog coupons currency delivery discounts
    feedback forecasts inventory invoices labels loyalty members orders parcels partners payments
    pricing quotas receipts refunds regions returns reviews routes schedules search shipping
    suppliers tariffs taxes tickets vendors vouchers warranty
""")
"""What a small company's modules, tables and reports are about."""
GOODS = _words("""
    apron basket bench blanket bottle bowl candle chair clock crate cushion jar kettle ladder lamp
    mat mirror mug pan pitcher planter rack rug shelf stool table teapot towel tray vase
""")
TEAMS = _words("design finance growth mobile ops platform qa research sales support")

_FIELDS = _words("amount count created price quantity rank score size total weight")
_SUBJECTS = ("The {} page", "The nightly {} job", "The {} report", "Our {} export", "The {} form")
_REMARKS = (
    "is slow for large accounts",
    "needs a clearer error message",
    "was moved behind the new login",
    "should show totals by region",
    "now rounds to two decimals",
    "is due for review next quarter",
    "has had no complaints since the last change",
    "still uses the old date format",
)
_FUNCTIONS = (
    'def total_{field}({topic}):\n    return sum(row["{field}"] for row in {topic})\n',
    'def sorted_by_{field}({topic}):\n    return sorted({topic}, key=lambda row: row["{field}"])\n',
    'def with_{field}({topic}):\n    return [row for row in {topic} if row.get("{field}")]\n',
    'def top_{field}({topic}, n={n}):\n    return sorted(r["{field}"] for r in {topic})[-n:]\n',
    'def valid_{field}(row):\n    return 0 <= row.get("{field}", 0) <= {n}00\n',
)


def date(days_ago: float, pattern: str = "%Y-%m-%d") -> str:
    """Return a moment before the episode's start, as text."""
    return (START - timedelta(days_ago)).strftime(pattern)


def prose(random: Random, sentences: int | None = None) -> str:
    """Return a list of remarks, as in a team's notes."""
    return "".join(
        f"- {random.choice(_SUBJECTS).format(random.choice(TOPICS))} {random.choice(_REMARKS)}.\n"
        for _ in range(sentences or random.randint(3, 12))
    )


def code(random: Random, topic: str) -> str:
    """Return a few Python functions that do nothing of note."""
    return "\n\n".join(
        random.choice(_FUNCTIONS).format(field=field, topic=topic, n=random.randint(2, 40))
        for field in random.sample(_FIELDS, random.randint(1, 4))
    )


def table(random: Random, rows: int | None = None) -> str:
    """Return a CSV file of sales."""
    first = random.randrange(10_000, 90_000)
    return "id,item,quantity,amount\n" + "".join(
        f"{first + row},{random.choice(GOODS)},{random.randint(1, 9)},"
        f"{random.uniform(2, 400):.2f}\n"
        for row in range(rows or random.randint(20, 120))
    )


def picture(random: Random) -> bytes:
    """Return a small SVG drawing."""
    circles = "".join(
        f'<circle cx="{random.randrange(64)}" cy="{random.randrange(64)}" '
        f'r="{random.randrange(20)}" fill="#{random.getrandbits(24):06x}"/>\n'
        for _ in range(random.randint(3, 30))
    )
    return f'<svg viewBox="0 0 64 64">\n{circles}</svg>\n'.encode()


def accounts(random: Random, count: int) -> list[str]:
    """Return distinct account names."""
    numbers = random.sample(range(len(NAMES) * 1000), count)
    return [f"{NAMES[number % len(NAMES)]}{number // len(NAMES)}" for number in numbers]
