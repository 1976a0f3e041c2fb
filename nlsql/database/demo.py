"""The demo: a small coffee-equipment shop, with two years of orders that end today."""

import sqlite3
import unicodedata
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from random import Random

_DAYS = 730
_CUSTOMERS = 400
_SCHEMA = """
CREATE TABLE customers (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    email TEXT NOT NULL,
    city TEXT NOT NULL,
    country TEXT NOT NULL,
    signed_up_on DATE NOT NULL
);
CREATE TABLE products (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    category TEXT NOT NULL,
    price REAL NOT NULL -- USD
);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    ordered_on DATE NOT NULL,
    channel TEXT NOT NULL, -- web, app or store
    total REAL NOT NULL -- USD; sales are the sum of this
);
CREATE TABLE order_items (
    id INTEGER PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders (id),
    product_id INTEGER NOT NULL REFERENCES products (id),
    quantity INTEGER NOT NULL,
    unit_price REAL NOT NULL
);
CREATE TABLE refunds (
    id INTEGER PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders (id),
    refunded_on DATE NOT NULL,
    amount REAL NOT NULL,
    reason TEXT NOT NULL
);
"""
# Country: cities, given names, family names.
_PEOPLE = {
    "United States": (
        "Chicago,Denver,Seattle",
        "Ava,Caleb,Grace,Jordan,Maya,Noah,Owen,Priya,Ruth,Tyler",
        "Baker,Coleman,Diaz,Foster,Hayes,Kim,Nguyen,Patel,Reed,Walsh",
    ),
    "Germany": (
        "Berlin,Hamburg,Köln",
        "Anna,Felix,Greta,Jonas,Jürgen,Katrin,Lena,Lukas,Mia,Paul",
        "Becker,Fischer,Hoffmann,Klein,Koch,Müller,Richter,Schäfer,Wagner,Yilmaz",
    ),
    "Brazil": (
        "Curitiba,Recife,São Paulo",
        "Ana,Beatriz,Bruno,Camila,Gabriel,João,Larissa,Lucas,Mariana,Rafael",
        "Almeida,Araújo,Barbosa,Costa,Gomes,Lima,Oliveira,Ribeiro,Santos,Souza",
    ),
    "China": (
        "Chengdu,Hangzhou,Shanghai",
        "Fang,Hao,Jing,Jun,Lei,Mei,Ming,Ting,Wei,Yan",
        "Chen,Huang,Li,Liu,Sun,Wang,Wu,Yang,Zhang,Zhou",
    ),
    "United Kingdom": (
        "Bristol,Glasgow,London",
        "Alfie,Amelia,Callum,Freya,Harry,Imran,Isla,Niamh,Oliver,Poppy",
        "Clarke,Davies,Evans,Hughes,Khan,Murray,O'Neill,Taylor,Wood,Wright",
    ),
}
# Name, category, price in cents, popularity.
_PRODUCTS = (
    ("House Blend 500 g", "Coffee", 1450, 16),
    ("Ethiopia Guji 250 g", "Coffee", 1290, 11),
    ("Colombia Huila 250 g", "Coffee", 1140, 10),
    ("Evening Decaf 250 g", "Coffee", 1090, 5),
    ("Jasmine Green Tea", "Tea", 890, 6),
    ("Breakfast Tea", "Tea", 690, 6),
    ("Ceramic Dripper", "Brewers", 2400, 5),
    ("French Press", "Brewers", 3495, 4),
    ("Stovetop Espresso Pot", "Brewers", 3990, 3),
    ("Lever Espresso Machine", "Brewers", 38900, 1),
    ("Hand Grinder", "Grinders", 5900, 3),
    ("Electric Burr Grinder", "Grinders", 14900, 2),
    ("Gooseneck Kettle", "Accessories", 6450, 3),
    ("Brewing Scale", "Accessories", 4200, 3),
    ("Paper Filters", "Accessories", 549, 12),
    ("Stoneware Mug", "Accessories", 1600, 7),
)
_REFUND_REASONS = ("Arrived damaged", "Arrived late", "Changed mind", "Wrong item")
_BUSYNESS_BY_MONTH = (0.9, 0.85, 0.95, 1.0, 1.0, 0.9, 0.8, 0.85, 1.0, 1.1, 1.35, 1.5)

_Rows = list[tuple[object, ...]]


def build_demo(path: Path, today: date) -> Path:
    """Write the shop to a new SQLite file. The same `today` gives the same rows."""
    random = Random(2024)
    days = [today - timedelta(days=back) for back in range(_DAYS, -1, -1)]
    # A fifth of the customers are there from the first day, and the rest arrive evenly.
    sign_ups = sorted(max(0, random.randrange(-_DAYS // 4, _DAYS)) for _ in range(_CUSTOMERS))
    tables: dict[str, _Rows] = {
        "customers": _customers(random, [days[index] for index in sign_ups]),
        "products": [
            (number, name, category, cents / 100)
            for number, (name, category, cents, _) in enumerate(_PRODUCTS, 1)
        ],
        **_trade(random, days, sign_ups),
    }
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"PRAGMA synchronous = OFF; {_SCHEMA}")
        for name, rows in tables.items():
            slots = ", ".join("?" * len(rows[0]))
            connection.executemany(f"INSERT INTO {name} VALUES ({slots})", rows)
        connection.commit()
    return path


def _customers(random: Random, sign_ups: list[date]) -> _Rows:
    everyone = [
        (f"{given} {family}", cities.split(","), country)
        for country, (cities, given_names, family_names) in _PEOPLE.items()
        for given in given_names.split(",")
        for family in family_names.split(",")
    ]
    rows: _Rows = []
    for day, (name, cities, country) in zip(
        sign_ups, random.sample(everyone, len(sign_ups)), strict=True
    ):
        mailbox = unicodedata.normalize("NFKD", name.lower()).encode("ascii", "ignore").decode()
        email = mailbox.replace(" ", ".").replace("'", "") + "@example.com"
        rows.append((len(rows) + 1, name, email, random.choice(cities), country, str(day)))
    return rows


def _trade(random: Random, days: list[date], sign_ups: list[int]) -> dict[str, _Rows]:
    orders: _Rows = []
    items: _Rows = []
    refunds: _Rows = []
    popularity = [product[3] for product in _PRODUCTS]
    for index, day in enumerate(days):
        customers = sum(signed_up <= index for signed_up in sign_ups)
        expected = (3 + 3 * index / _DAYS) * _BUSYNESS_BY_MONTH[day.month - 1]
        for _ in range(max(1, round(random.gauss(expected, 1.3)))):
            order, total = len(orders) + 1, 0
            basket = random.choices(range(len(_PRODUCTS)), popularity, k=random.randint(1, 4))
            for product in sorted(set(basket)):
                quantity, cents = basket.count(product), _PRODUCTS[product][2]
                items.append((len(items) + 1, order, product + 1, quantity, cents / 100))
                total += quantity * cents
            channel = random.choices(("web", "app", "store"), (5, 3, 2))[0]
            orders.append((order, random.randint(1, customers), str(day), channel, total / 100))
            refunded_on = day + timedelta(days=random.randint(2, 21))
            if random.random() < 0.05 and refunded_on <= days[-1]:
                reason = random.choice(_REFUND_REASONS)
                refunds.append((len(refunds) + 1, order, str(refunded_on), total / 100, reason))
    return {"orders": orders, "order_items": items, "refunds": refunds}
