"""A llama.cpp grammar for one line of SQL in which every table and column exists."""

import json
from collections.abc import Iterable, Mapping, Sequence

_KEYWORDS = """ALL ASC BETWEEN CASE CROSS CURRENT_DATE CURRENT_TIMESTAMP DESC DISTINCT ELSE END
    EXCEPT EXISTS FALSE FIRST FULL HAVING ILIKE IN INNER INTERSECT IS LAST LEFT LIKE LIMIT NOT NULL
    NULLS OFFSET ON OUTER OVER RIGHT SELECT THEN TRUE UNION USING""".split()
_FUNCTIONS = """abs array_agg avg cast ceil coalesce concat count date_diff datediff dense_rank
    filter floor group_concat ifnull instr julianday lag lead left length lower max median min now
    nullif rank replace right round row_number sqrt stddev substr substring sum
    timestampdiff trim upper""".split()
# string_agg is here since it begins as strftime does, and the model would slide into it.
_DATE_FUNCTIONS = """date date_format date_part date_trunc datetime dayname dayofweek extract month
    quarter strftime string_agg to_char year""".split()

# Only the words are held, and not their order, which the model knows and dialects differ in.
# Any column may follow any table: a wrong pair is repaired, and a forced one could pass as right.
# No test begins by taking a date apart, since the model then compares the part with a whole date.
# Nothing is added to a written date, which SQLite would take for a number.
_RULES = r"""
sql ::= "SELECT " "("* (term gap | date pause)* (term | date) ")"* | unheld
gap ::= pause | ")"* ("::" word)? " "? operator " "? "("*
pause ::= ")"* ("::" word)? (" " | ", ") "("*
operator ::= [-+*/%=<>] | "<=" | ">=" | "<>" | "!=" | "||"
term ::= operand | date-function arguments | test | source | named | grouping | interval
operand ::= keyword | function arguments | value
arguments ::= "(" ("("* term | date | ")")
test ::= ("WHERE" | "WHEN" | "AND" | "OR") " " (operand | "("+ term)
grouping ::= ("GROUP" | "PARTITION" | "ORDER") " BY"
named ::= ("AS " | "ORDER BY " | "HAVING ") (word | "\"" [^"\n]{1,60} "\"")
source ::= ("FROM " | "JOIN ") (table (" AS " alias)? | "(SELECT") | part " FROM " value
interval ::= "INTERVAL " (text | [0-9]+) (" " part)?
part ::= "YEAR" | "QUARTER" | "MONTH" | "WEEK" | "DAY" | "DOW" | "HOUR"
value ::= ((table | alias) ".")? (column | "*") | "n" | [0-9]+ ("." [0-9]+)? | text+
alias ::= "T" [1-9]
word ::= [a-zA-Z_] [a-zA-Z0-9_]*
text ::= "'" not-a-date "'"
date ::= "DATE "? "'" [0-9]{4} "-" [0-9]{2} "-" [0-9]{2} [0-9 T:.%]* "'"
rest ::= ([^'{\n] | placeholder)*
moving-date ::= "{{" form " of " unit " " [-+] [0-9]{1,3} "}}"
form ::= "start" | "end" | "name" | "same day"
unit ::= "day" | "week" | "month" | "quarter" | "year"
"""
# A CTE makes names of its own. A change is let through to the guard, whose refusal is the answer:
# held to SELECT, the model would pass off some rows as what it had deleted.
_UNHELD = r"""
unheld ::= ("WITH" | "DELETE" | "UPDATE" | "INSERT" | "DROP" | "ALTER" | "CREATE") " " [^\n;]+
"""
FREE = r'sql ::= "SELECT " [^\n;]+ | unheld' + _UNHELD


def sql_rules(columns_by_table: Mapping[str, Sequence[str]], *, has_placeholders: bool) -> str:
    """Return the rules for `sql`. The names are as a query must write them."""
    columns = (column for own in columns_by_table.values() for column in own)
    return "\n".join(
        [
            _RULES.strip(),
            _UNHELD.strip(),
            # A rule cannot be empty, so it then stands for what its alternative allows anyway.
            "placeholder ::= " + ("moving-date" if has_placeholders else '" "'),
            f"not-a-date ::= {_not_a_date()}",
            f"keyword ::= {one_of(_KEYWORDS)}",
            f"function ::= {_in_both_cases(_FUNCTIONS)}",
            f"date-function ::= {_in_both_cases(_DATE_FUNCTIONS)}",
            f"table ::= {one_of(columns_by_table)}",
            f"column ::= {one_of(columns)}",
        ]
    )


def _not_a_date() -> str:
    """Write the rule for any text but one that begins with a date."""
    rule = ""
    for expected in reversed("9999-99-9"):
        allowed = expected.replace("9", "0-9")
        leaves = rf"""([^'{{\n{allowed}] | placeholder) rest"""
        rule = f"({leaves} | [{allowed}] {rule})?" if rule else f"({leaves})?"
    return rule


def _in_both_cases(names: Sequence[str]) -> str:
    return one_of([*names, *map(str.upper, names)])


def one_of(texts: Iterable[str]) -> str:
    printable = (text for text in dict.fromkeys(texts) if text.isprintable())
    return " | ".join(json.dumps(text, ensure_ascii=False) for text in printable) or '"?"'
