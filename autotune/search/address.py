"""A database's URL, and how to show it in messages without its password."""

import re
from urllib.parse import unquote, unquote_plus

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from autotune.util.errors import InputError

# In a URL that cannot be read, any part may be the password, so none is repeated.
MALFORMED = (
    "--storage: expected a URL such as postgresql://user:password@host/database or sqlite:///studies.db, "
    "with a password's odd characters percent-encoded, such as %40 for @"
)

_PASSWORD_OPTION = re.compile(r"(?:password|passwd|pwd)\s*=", re.IGNORECASE)


class Address:
    def __init__(self, text: str) -> None:
        if not (text := text.strip()).isprintable():
            raise InputError(MALFORMED)
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            raise InputError(MALFORMED) from None
        scheme = url.drivername.lower()
        # SQLAlchemy does not know the short name, and its default driver depends on its version.
        scheme = re.sub(r"^postgres(ql)?(\+psycopg)?$", "postgresql+psycopg", scheme)
        self.url = url.set(drivername=scheme)

        # A password that was split at the wrong place would be sent out as a host's or a database's name.
        parts = (url.username, url.host, url.database)
        before_host, _, after_user = text.rpartition("@")
        is_ambiguous = "@" in before_host or _PASSWORD_OPTION.search(before_host.partition("?")[2])
        if any(_PASSWORD_OPTION.search(part or "") for part in parts) or (
            self.url.get_backend_name() != "sqlite" and (is_ambiguous or (before_host and not url.username))
        ):
            raise InputError(MALFORMED)

        # An option's password may hold a bare &, so all that follows it is suspect.
        tail = "&".join(_PASSWORD_OPTION.split(after_user)[1:])
        words = {url.password or "", *re.split("[&=]", tail)}
        secrets = {form(word) for word in words if word for form in (str, unquote, unquote_plus)}
        # A message may quote a secret with escapes in it, so its pieces count too.
        self._secrets = sorted({*secrets, *re.findall(r"\w+", " ".join(secrets))}, key=len, reverse=True)

    def __str__(self) -> str:
        return self.url.set(drivername=self.url.get_backend_name(), query={}).render_as_string()

    def redact(self, message: str) -> str:
        for secret in self._secrets:
            message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
        return message
