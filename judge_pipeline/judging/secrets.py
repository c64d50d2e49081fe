"""Keep keys out of the database and out of messages, even when a provider echoes them."""

import os
import re

SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)", re.IGNORECASE)
# Shorter values are settings or placeholders, and hiding them would garble replies.
SHORTEST_SECRET = 8
SHORTEST_NAMED_KEY = 5
# Providers also quote a key with its middle starred out.
KEY_SHAPED = re.compile(r"\bsk-[\w*.-]{6,}|[\w-]+\*{4,}[\w-]+")
HIDDEN = "[hidden]"
LONGEST_MESSAGE = 300


class Redactor:
    def __init__(self, key_variable: str | None = None) -> None:
        secrets = {
            value.strip()
            for name, value in os.environ.items()
            if (name == key_variable and len(value.strip()) >= SHORTEST_NAMED_KEY)
            or (SECRET_VARIABLE.search(name) and len(value.strip()) >= SHORTEST_SECRET)
        }
        self._secrets = sorted(secrets, key=len, reverse=True)

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return text

    def message(self, message: str) -> str:
        """One short line. It is cut last, so that no part of a key is left."""
        first_line = KEY_SHAPED.sub(HIDDEN, self.text(message)).strip().partition("\n")[0]
        return first_line[:LONGEST_MESSAGE].rstrip(". ")
