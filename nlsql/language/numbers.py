"""Numbers as people read them."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from typing import Literal

from babel import Locale, UnknownLocaleError, default_locale
from babel import numbers as babel

from nlsql.errors import ActionError, UsageError

Style = Literal["number", "percent", "currency", "compact"]

# Wide enough for the largest float, so that rounding never runs out of digits.
# Reports round half up; Babel alone would round half to even.
EXACT = Context(prec=400, rounding=ROUND_HALF_UP)
_FLOAT_DIGITS = 12
_MAX_STORED_DECIMALS = 6
_PLAIN_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_GROUPING_COMMA = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")


def find_locale(name: str | None) -> str:
    """The named locale, or else the environment's."""
    try:
        locale = Locale.parse((name or default_locale("LC_NUMERIC") or "en_US").replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        if name:
            raise UsageError(f"Unknown locale {name!r}. Try one like en_US or zh_CN.") from None
        return "en_US"
    # The C locale expresses no preference, and would drop the thousands separators.
    return "en_US" if locale.variant == "POSIX" else str(locale)


def as_decimal(value: object) -> Decimal | None:
    """A finite number as a decimal, without the noise of binary floats. Otherwise None."""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = Decimal(str(value))
    if not number.is_finite():
        return None
    if isinstance(value, float):
        return rounded(number, max(2, _FLOAT_DIGITS - 1 - number.adjusted())).normalize(EXACT)
    return number


def numbers_in(text: str) -> list[Decimal]:
    return [Decimal(digits) for digits in _PLAIN_NUMBER.findall(_GROUPING_COMMA.sub("", text))]


def rounded(value: Decimal, decimals: int) -> Decimal:
    if decimals_of(value) <= decimals:
        return value
    result = value.quantize(Decimal(1).scaleb(-decimals), context=EXACT)
    return result if result else result.copy_abs()


def decimals_of(value: Decimal) -> int:
    return max(0, -int(value.as_tuple().exponent))


def format_number(
    value: Decimal,
    locale: str,
    style: Style = "number",
    decimals: int | None = None,
    currency: str | None = None,
) -> str:
    with localcontext(EXACT):
        if style == "percent":
            return _percent(value, locale, decimals)
        if style == "compact":
            return _compact(value, locale, 1 if decimals is None else decimals, currency)
        if style == "currency" and currency:
            return _currency(value, locale, decimals, currency)
        if decimals is None:
            # Money in an unstated currency gets no symbol: the locale's would be a guess.
            decimals = 2 if style == "currency" else _natural_decimals(value)
        return _apply(Locale.parse(locale).decimal_formats[None], value, locale, decimals)


def _natural_decimals(value: Decimal) -> int:
    """All the decimals of a stored value; a useful few of an average or a ratio."""
    is_stored = decimals_of(value) <= _MAX_STORED_DECIMALS
    return decimals_of(value) if is_stored else useful_decimals(value)


def useful_decimals(value: Decimal) -> int:
    decimals = 2 if abs(value) >= 1 else 3 - value.adjusted()
    # 99.9999312 is not 100, and the difference may be the whole point.
    while value != int(value) and (near := rounded(value, decimals)) == int(near):
        decimals += 1
    return decimals_of(rounded(value, decimals).normalize())


def _percent(fraction: Decimal, locale: str, decimals: int | None) -> str:
    if decimals is None:
        # A small share must not read as 0.0%, nor a large one as 100.0%.
        decimals = max(1, -(fraction * 100).adjusted()) if fraction else 1
        while fraction != 1 and rounded(fraction, decimals + 2) == 1:
            decimals += 1
    return _apply(Locale.parse(locale).percent_formats[None], fraction, locale, decimals)


def _currency(value: Decimal, locale: str, decimals: int | None, currency: str) -> str:
    code = _currency_code(currency)
    if decimals is None:
        decimals = babel.get_currency_precision(code)
    pattern = Locale.parse(locale).currency_formats["standard"]
    return _apply(pattern, value, locale, decimals, currency=code)


def _compact(value: Decimal, locale: str, decimals: int, currency: str | None) -> str:
    if currency:
        code = _currency_code(currency)
        return babel.format_compact_currency(value, code, locale=locale, fraction_digits=decimals)
    return babel.format_compact_decimal(value, locale=locale, fraction_digits=decimals)


def _currency_code(currency: str) -> str:
    if not babel.is_currency(currency.upper()):
        raise ActionError(f"Unknown currency {currency!r}. Use a code such as USD, EUR or CNY.")
    return currency.upper()


def _apply(
    pattern: babel.NumberPattern,
    value: Decimal,
    locale: str,
    decimals: int,
    currency: str | None = None,
) -> str:
    fixed = babel.parse_pattern(pattern.pattern)
    fixed.frac_prec = (decimals, decimals)
    # A percent pattern has a scale of 2: it moves the point by two places.
    number = rounded(value, decimals + fixed.scale)
    return str(fixed.apply(number, locale, currency=currency, currency_digits=False))
