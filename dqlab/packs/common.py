"""Rules for common sorts of value, as in `rules.satisfies("common.email", "contact")`.

A cell of the wrong type fails its row, and the others are still judged.
"""

import numbers
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors

__all__ = ["country_code", "currency_code", "email", "latitude", "longitude", "url", "uuid"]

_ALNUM = r"[\pL\pM\pN]"
_LABEL = rf"{_ALNUM}(?:[\pL\pM\pN-]*{_ALNUM})?"
_DOMAIN = rf"(?:{_LABEL}\.)+\pL[\pL\pM\pN-]*{_ALNUM}"
_ATOM = r"[\pL\pM\pN!#$%&'*+/=?^_`{|}~-]+"
_LONGEST_ADDRESS = 254


def latitude(values: pd.Series) -> np.ndarray:
    """Degrees from -90 to 90."""
    return np.abs(_numbers(values)) <= 90


def longitude(values: pd.Series) -> np.ndarray:
    """Degrees from -180 to 180."""
    return np.abs(_numbers(values)) <= 180


def country_code(values: pd.Series, letters: int = 2) -> np.ndarray:
    """An ISO 3166-1 code in capitals, such as NO; with letters=3, such as NOR."""
    import pycountry

    if letters not in (2, 3):
        raise errors.BadValue(f"letters must be 2 or 3, not {letters!r}.")
    return _among(values, [getattr(country, f"alpha_{letters}") for country in pycountry.countries])


def currency_code(values: pd.Series) -> np.ndarray:
    """A current ISO 4217 code in capitals, such as EUR."""
    import pycountry

    return _among(values, [currency.alpha_3 for currency in pycountry.currencies])


def email(values: pd.Series) -> np.ndarray:
    """Has the form name@example.org, in any script. No server is asked."""
    text = _text(values)
    is_short = np.asarray(pc.utf8_length(text)) <= _LONGEST_ADDRESS
    return is_short & _matching(text, rf"{_ATOM}(?:\.{_ATOM})*@{_DOMAIN}")


def url(values: pd.Series) -> np.ndarray:
    """An http or https address with a host and no spaces. No server is asked."""
    host = rf"(?:{_LABEL}(?:\.{_LABEL})*\.?|\[[0-9a-fA-F:.]+\])"
    return _matching(_text(values), rf"(?i:https?)://(?:[^\s/?#@]+@)?{host}(?::\d{{1,5}})?(?:[/?#]\S*)?")


def uuid(values: pd.Series) -> np.ndarray:
    """32 hexadecimal digits, in groups of 8, 4, 4, 4 and 12."""
    return _matching(_text(values), r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def _numbers(values: pd.Series) -> np.ndarray:
    """Text counts if it reads as a number: one bad cell makes text of a file's whole column."""
    if values.dtype.kind not in "iuf":
        readable = str | numbers.Real | Decimal
        cells = [str(cell) if isinstance(cell, readable) else "" for cell in values]
        values = pd.to_numeric(pd.Series(cells, dtype=object), errors="coerce")
    return values.to_numpy(float, na_value=np.nan)


def _text(values: pd.Series) -> pa.Array:
    if isinstance(values.dtype, pd.StringDtype):
        return pa.array(values.fillna(""), pa.large_string())
    cells = [cell if isinstance(cell, str) and cell.isprintable() else "" for cell in values]
    return pa.array(cells, pa.large_string())


def _among(values: pd.Series, codes: list[str]) -> np.ndarray:
    return np.asarray(pc.is_in(_text(values), pa.array(codes, pa.large_string())), dtype=bool)


def _matching(text: pa.Array, pattern: str) -> np.ndarray:
    """Arrow's RE2 does not backtrack."""
    return np.asarray(pc.match_substring_regex(text, rf"\A(?:{pattern})\z"), dtype=bool)
