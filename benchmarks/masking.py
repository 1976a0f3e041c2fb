"""How many ordinary values are masked by mistake.

    python benchmarks/masking.py DATA [--show]

Every distinct value of each column in DATA's SQLite databases and data files is read through a
session, as the model would be shown it. A masked value counts as a mistake unless its column's
name is in PERSONAL, which was model-labelled from the columns' contents.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from nlsql.config import Settings
from nlsql.session import Session

PERSONAL = re.compile(
    r"(?i)(?:cust|sbcust|billing)?_?(?:e_?mail(?:_address)?|(?:home_)?phone(?:_number)?|fax|"
    r"cell_number|address\d?|street)"
)


def columns_of(path):
    with Session(Settings(db=[str(path)], remember=False)) as session:
        (database,) = session.databases.values()
        for table in database.schema.tables:
            for column in table.columns:
                rows = database.query(f"SELECT DISTINCT {column.sql_name} FROM {table.sql_name}")
                filled = [at for at, (value,) in enumerate(rows.values) if value is not None]
                masked = [rows.values[at][0] for at in filled if rows.is_hidden(at, 0)]
                yield f"{path.stem}.{table.name}.{column.name}", column.name, len(filled), masked


def main(data, show=False):
    paths = [
        *data.glob("databases/*.sqlite"),
        *data.glob("files/*.csv"),
        *data.glob("files/*.xlsx"),
    ]
    counts = Counter()
    for path in sorted(paths):
        for label, name, values, masked in columns_of(path):
            group = "personal" if PERSONAL.fullmatch(name) else "ordinary"
            counts.update({group: values, f"{group} masked": len(masked), f"{group} columns": 1})
            if show and (masked or group == "personal"):
                sys.stdout.write(f"{group:9}{len(masked):6} of {values:<6} {label}\n")
    for group in ("ordinary", "personal"):
        masked, values = counts[f"{group} masked"], counts[group]
        sys.stdout.write(
            f"{group}: {masked:,} of {values:,} values masked ({masked / values:.3%}), "
            f"in {counts[f'{group} columns']:,} columns\n"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--show" in sys.argv)
