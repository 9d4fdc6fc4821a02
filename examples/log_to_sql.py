"""An analyst's path: from a log of page views to each page's chance of a sale, read in SQL.

Start `qstead serve`, then run this file in the same folder, or give it the server's database.
"""

import argparse
import csv
import os
import random
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from service.client import Client, QsteadError

# The shop that the log is made from: where a visitor goes from each page, and how often.
SHOP = {
    "home": {"product": 0.6, "left": 0.4},
    "product": {"cart": 0.3, "home": 0.2, "left": 0.5},
    "cart": {"paid": 0.6, "product": 0.1, "left": 0.3},
}
QUERY = """
    SELECT state, value, visits FROM state_values
    WHERE agent = :agent ORDER BY value DESC"""


def write_log(path: Path, visitors: int) -> None:
    """A row for each page view, with the visitors interleaved as in a web server's log."""
    rng, views = random.Random(0), []
    for visitor in range(visitors):
        time, page = datetime(2026, 3, 1) + timedelta(seconds=rng.randrange(86_400)), "home"
        views.append((time, visitor, page))
        while page in SHOP:
            [page] = rng.choices(list(SHOP[page]), list(SHOP[page].values()))
            time += timedelta(seconds=rng.randint(5, 300))
            views.append((time, visitor, page))
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("time", "visitor", "page"), *sorted(views)])


def learn_from(log: Path) -> str:
    """With a reward of 1 for a sale and no discount, a page's value is its chance of one."""
    with Client() as client:
        agent = client.create(client.free_name("funnel"), "td0", gamma=1)
        report = agent.import_log(
            log,
            state="page",
            episode="visitor",
            order_by="time",
            rewards="paid:1",
            terminal="paid,left",
        )
    print(f"{agent.name} learned {report['applied']:,} moves of {report['episodes']:,} visitors.")
    return agent.name


def show_values(database_url: str, agent: str) -> None:
    """Any SQL tool will do: the views are in the server's own database."""
    url = sa.make_url(database_url)
    if url.drivername.startswith("postgres"):
        url = url.set(drivername="postgresql+psycopg")
    elif not Path(url.database or "").is_file():
        sys.exit(f"Error: there is no {url.database}; give the server's --database-url")
    print(QUERY, end="\n\n")
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        for page, value, visits in connection.execute(sa.text(QUERY), {"agent": agent}):
            print(f"{page:8}{value:6.1%} go on to pay, from {visits:,.0f} views")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = os.environ.get("QSTEAD_DATABASE_URL") or "sqlite:///qstead.db"
    parser.add_argument("--database-url", default=usual)
    database_url = parser.parse_args().database_url

    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "views.csv")
        write_log(log, visitors=20_000)
        agent = learn_from(log)
    show_values(database_url, agent)


if __name__ == "__main__":
    try:
        main()
    except QsteadError as error:
        sys.exit(f"Error: {error}")
