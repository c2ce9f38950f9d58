"""Who may use the server: accounts, their sessions and API tokens, and one-time links."""

import hashlib
import secrets
import sqlite3
import time
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple, get_args

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from shadegate.errors import ShadegateError
from shadegate_host.site.lookup import NotFoundError, folded
from shadegate_host.web.server.store import Store

# Each may do all that those before it may.
Role = Literal["viewer", "reception", "manager", "administrator"]
ROLES: tuple[Role, ...] = get_args(Role)

SESSION_S = 12 * 3600
LINK_S = 24 * 3600
MAX_NAME, MIN_PASSWORD, MAX_PASSWORD = 64, 12, 256
MAX_ACCOUNTS = MAX_TOKENS = 1000

# OWASP's choice of Argon2id for little memory, which suits a Pi.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)


class SpentLinkError(ShadegateError):
    pass


class Identity(NamedTuple):
    name: str  # of the account
    role: Role
    token: str | None = None  # the name of the API token that stands for it


class Account(NamedTuple):
    name: str
    role: Role
    has_password: bool
    signed_in_s: float | None


class Token(NamedTuple):
    id: str
    name: str
    role: Role
    account: str
    made_s: float


def may(role: Role, needed: Role) -> bool:
    return ROLES.index(role) >= ROLES.index(needed)


class Accounts:
    def __init__(self, store: Store, now_s: Callable[[], float] = time.time) -> None:
        self._store, self._now_s = store, now_s

    def listed(self) -> list[Account]:
        query = "SELECT name, role, password IS NOT NULL, signed_in_s FROM accounts ORDER BY key"
        return [Account(*row) for row in self._store.rows(query)]

    def add(self, name: str, role: Role, password: str | None = None) -> str:
        """Returns its name, tidied. Without a password, it needs a link."""
        hashed = None if password is None else _hashed(password)
        with self._store.writing() as database:
            return _insert(database, name, role, hashed)

    def set_role(self, name: str, role: Role) -> None:
        with self._store.writing() as database:
            key = _key_of(database, name)
            if role != "administrator":
                _require_another_administrator(database, key)
            database.execute("UPDATE accounts SET role = ? WHERE key = ?", (role, key))

    def remove(self, name: str) -> None:
        """With its sessions, links and tokens."""
        with self._store.writing() as database:
            _require_another_administrator(database, key := _key_of(database, name))
            database.execute("DELETE FROM accounts WHERE key = ?", [key])

    def set_password(self, name: str, password: str) -> None:
        hashed = _hashed(password)
        with self._store.writing() as database:
            _replace_password(database, _key_of(database, name), hashed)

    def forget_credentials(self) -> None:
        """For a restored copy, which would bring back whatever was taken away since."""
        with self._store.writing() as database:
            for table in ("sessions", "links", "tokens"):
                database.execute(f"DELETE FROM {table}")
            database.execute("UPDATE accounts SET password = NULL")

    # One-time links

    def first_link(self) -> str | None:
        """The token that makes the first administrator, unless there is one."""
        with self._store.writing() as database:
            return None if _has_administrator(database) else self._link(database, None)

    def reset(self, name: str) -> str:
        """Its password and sessions end now. Returns the token that sets a new password."""
        with self._store.writing() as database:
            _replace_password(database, key := _key_of(database, name), None)
            return self._link(database, key)

    def account_of_link(self, token: str) -> str | None:
        """None if it makes the first administrator."""
        with self._store.writing() as database:
            return self._linked(database, token)

    def redeem(self, token: str, name: str | None, password: str) -> str:
        """Returns the account's name. `name` counts only for the first administrator."""
        self.account_of_link(token)  # so that only a link's holder can cause any hashing
        hashed = _hashed(password)
        with self._store.writing() as database:
            if account := self._linked(database, token):
                _replace_password(database, folded(account), hashed)
                return account
            database.execute("DELETE FROM links WHERE account IS NULL")
            return _insert(database, name or "", "administrator", hashed)

    def _link(self, database: sqlite3.Connection, key: str | None) -> str:
        token = secrets.token_urlsafe(24)
        # An earlier link for the first administrator still counts, so that a reboot spoils none.
        database.execute("DELETE FROM links WHERE expires_s <= ?", [self._now_s()])
        row = _digest(token), key, self._now_s() + LINK_S
        database.execute("INSERT INTO links VALUES (?, ?, ?)", row)
        return token

    def _linked(self, database: sqlite3.Connection, token: str) -> str | None:
        query = """
            SELECT name FROM links LEFT JOIN accounts ON key = account
            WHERE digest = ? AND expires_s > ?"""
        found = database.execute(query, (_digest(token), self._now_s())).fetchone()
        if not found or (found[0] is None and _has_administrator(database)):
            raise SpentLinkError("this link was used, or has expired; ask for a new one")
        return found[0]

    # Sessions

    def sign_in(self, name: str, password: str) -> str | None:
        """A new session's secret. An unknown name takes as long as a wrong password."""
        found = self._store.rows("SELECT password FROM accounts WHERE key = ?", key := folded(name))
        hashed = found[0][0] if found else None
        try:
            _HASHER.verify(hashed or _decoy(), _normal(password))
        except VerificationError:
            return None
        secret, now_s = secrets.token_urlsafe(32), self._now_s()
        with self._store.writing() as database:
            query = "UPDATE accounts SET signed_in_s = ? WHERE key = ? AND password = ?"
            if not database.execute(query, (now_s, key, hashed)).rowcount:  # reset meanwhile
                return None
            database.execute("DELETE FROM sessions WHERE expires_s <= ?", [now_s])
            row = _digest(secret), key, now_s + SESSION_S
            database.execute("INSERT INTO sessions VALUES (?, ?, ?)", row)
        return secret

    def sign_out(self, secret: str) -> None:
        with self._store.writing() as database:
            database.execute("DELETE FROM sessions WHERE digest = ?", [_digest(secret)])

    def of_session(self, secret: str) -> Identity | None:
        # The upper bound ends a session that began while the clock was far ahead.
        query = """
            SELECT name, role FROM sessions JOIN accounts ON key = account
            WHERE digest = ?1 AND expires_s > ?2 AND expires_s < ?2 + 2 * ?3"""
        found = self._store.rows(query, _digest(secret), self._now_s(), SESSION_S)
        return Identity(*found[0]) if found else None

    # API tokens

    def tokens(self) -> list[Token]:
        query = """
            SELECT id, tokens.name, tokens.role, accounts.name, made_s
            FROM tokens JOIN accounts ON key = account ORDER BY made_s"""
        return [Token(*row) for row in self._store.rows(query)]

    def add_token(self, account: str, name: str, role: Role) -> tuple[Token, str]:
        """And its secret, which is not kept."""
        token = Token(secrets.token_hex(6), _tidied(name), role, account, self._now_s())
        secret = f"shadegate_{secrets.token_urlsafe(32)}"
        with self._store.writing() as database:
            if database.execute("SELECT count(*) FROM tokens").fetchone()[0] >= MAX_TOKENS:
                raise ShadegateError(f"there are {MAX_TOKENS} tokens; revoke one first")
            key = _key_of(database, account)
            row = token.id, _digest(secret), key, token.name, role, token.made_s
            database.execute("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?)", row)
        return token, secret

    def revoke_token(self, token_id: str) -> str:
        """Returns its name."""
        with self._store.writing() as database:
            query = "DELETE FROM tokens WHERE id = ? RETURNING name"
            if not (found := database.execute(query, [token_id]).fetchall()):
                raise NotFoundError("there is no such token; it may be revoked already")
        return found[0][0]

    def of_token(self, secret: str) -> Identity | None:
        """A token never has a greater role than its account has now."""
        query = """
            SELECT accounts.name, tokens.name, accounts.role, tokens.role
            FROM tokens JOIN accounts ON key = account WHERE digest = ?"""
        for account, name, *roles in self._store.rows(query, _digest(secret)):
            return Identity(account, min(roles, key=ROLES.index), name)
        return None


def _insert(database: sqlite3.Connection, name: str, role: Role, hashed: str | None) -> str:
    name = _tidied(name)
    if database.execute("SELECT count(*) FROM accounts").fetchone()[0] >= MAX_ACCOUNTS:
        raise ShadegateError(f"there are {MAX_ACCOUNTS} accounts; remove one first")
    query = "INSERT OR IGNORE INTO accounts VALUES (?, ?, ?, ?, NULL)"
    if not database.execute(query, (folded(name), name, role, hashed)).rowcount:
        raise ShadegateError(f"there is an account called {name!r} already; choose another name")
    return name


def _key_of(database: sqlite3.Connection, name: str) -> str:
    if not database.execute("SELECT 1 FROM accounts WHERE key = ?", [folded(name)]).fetchone():
        raise NotFoundError(f"there is no account called {name[:MAX_NAME]!r}")
    return folded(name)


def _replace_password(database: sqlite3.Connection, key: str, hashed: str | None) -> None:
    database.execute("UPDATE accounts SET password = ? WHERE key = ?", (hashed, key))
    for table in ("sessions", "links"):
        database.execute(f"DELETE FROM {table} WHERE account = ?", [key])


def _has_administrator(database: sqlite3.Connection) -> bool:
    return bool(database.execute("SELECT 1 FROM accounts WHERE role = 'administrator'").fetchone())


def _require_another_administrator(database: sqlite3.Connection, key: str) -> None:
    query = "SELECT key, password FROM accounts WHERE role = 'administrator'"
    passwords = dict(database.execute(query))
    if key in passwords and not any(own for other, own in passwords.items() if other != key):
        raise ShadegateError("this is the last administrator who can sign in; make another first")


def _tidied(name: str) -> str:
    name = " ".join(name.split())
    if not (folded(name).strip(".") and len(name) <= MAX_NAME and name.isprintable()):
        raise ShadegateError(f"a name needs 1 to {MAX_NAME} ordinary characters")
    return name


def _hashed(password: str) -> str:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD or len(set(password)) < 5:
        raise ShadegateError(
            f"a password needs {MIN_PASSWORD} to {MAX_PASSWORD} characters, and some variety; "
            "three or four words make a good one"
        )
    return _HASHER.hash(_normal(password))


def _normal(password: str) -> bytes:
    """Keyboards differ in how they send an accent."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")


@cache
def _decoy() -> str:
    return _HASHER.hash(secrets.token_bytes())


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
