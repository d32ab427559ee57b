"""What the self-contained HTML pages and the tables for spreadsheets share."""

import base64
import hashlib

FORMULA_STARTS = ("=", "+", "-", "@")


def policy_hash(text: str) -> str:
    """For a page's security policy, which lets only its own script and style run."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def inert(text: str) -> str:
    """Not a formula to a spreadsheet."""
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
