"""The examples under each command's --help."""

_EXAMPLES = {
    "nlsql": [
        "nlsql demo",
        'nlsql -d demo -m local "How many orders are there?"',
        'nlsql -d orders.csv -d customers.xlsx "Who spent most?"',
        "nlsql -d postgresql://me@localhost/shop",
    ],
    "ask": [
        'nlsql -d shop.sqlite "What were sales last month?"',
        'nlsql --continue "And by channel?" -o channels.xlsx',
        'nlsql --plan "Why did refunds rise in November?"',
        "nlsql -f json --jobs 4 < questions.txt",
    ],
    "sql": ['nlsql sql -d demo -f csv "SELECT * FROM products"'],
    "run": ["nlsql run monthly-sales -o sales.csv"],
    "schema": ["nlsql schema -d demo refunds by customer --limit 3"],
    "init": ["nlsql init -d postgresql://me@localhost/shop -m gpt-6-luna"],
    "cache": ["nlsql cache", "nlsql cache --clear"],
    "log": ["nlsql log --since 24h", "nlsql log last"],
    "stats": ["nlsql stats -q --since 24h --min-success 0.9"],
    "eval": ["nlsql eval cases.jsonl -d shop.sqlite -o new.json --compare old.json"],
    "approve": ["nlsql approve last", 'nlsql approve 1f0c --sql "SELECT sum(total) FROM orders"'],
}


def examples_for(command: str) -> str | None:
    lines = _EXAMPLES.get(command)
    return "\n\n".join(["Examples:", *lines]) if lines else None
