"""An order, its timeout, and the callback that returns its stock once.

The database is SQLite so that it runs anywhere. With MySQL or PostgreSQL only the driver's calls differ.
"""

import base64
import hmac
import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

QUEUE = "order-timeout"
PAY_WITHIN_MS = 30 * 60_000

# The shop's own tables. `delayd outbox schema` and `delayd inbox schema` print the other two.
TABLES = """
    CREATE TABLE stock (sku TEXT PRIMARY KEY, available INTEGER NOT NULL CHECK (available >= 0));
    CREATE TABLE orders (id TEXT PRIMARY KEY, sku TEXT NOT NULL, state TEXT NOT NULL);
"""


@contextmanager
def transaction(path: str) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, isolation_level="IMMEDIATE")) as db, db:
        yield db


def place(path: str, order_id: str, sku: str) -> None:
    """The order and its timeout commit together."""
    with transaction(path) as db:
        db.execute("UPDATE stock SET available = available - 1 WHERE sku = ?", [sku])
        db.execute("INSERT INTO orders VALUES (?, ?, 'unpaid')", [order_id, sku])
        db.execute(
            "INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, payload) VALUES ('schedule', ?, ?, ?, ?)",
            [QUEUE, order_id, PAY_WITHIN_MS, json.dumps({"order_id": order_id})],
        )


def pay(path: str, order_id: str) -> None:
    with transaction(path) as db:
        db.execute("UPDATE orders SET state = 'paid' WHERE id = ? AND state = 'unpaid'", [order_id])
        db.execute("INSERT INTO delayd_outbox (op, queue, task_id) VALUES ('cancel', ?, ?)", [QUEUE, order_id])


def time_out(path: str, key: str, order_id: str) -> None:
    with transaction(path) as db:
        # The key commits with the effect, so a repeated callback finds it and does nothing.
        fresh = db.execute(
            "INSERT INTO delayd_inbox (idempotency_key, received_at_ms) VALUES (?, ?) ON CONFLICT DO NOTHING",
            [key, time.time_ns() // 1_000_000],
        )
        if not fresh.rowcount:
            return
        # A cancel can lose to the timer, so the order's state decides.
        if db.execute("UPDATE orders SET state = 'closed' WHERE id = ? AND state = 'unpaid'", [order_id]).rowcount:
            db.execute(
                "UPDATE stock SET available = available + 1 WHERE sku = (SELECT sku FROM orders WHERE id = ?)",
                [order_id],
            )


def is_signed(secret: str, key: str, timestamp: str, signatures: str, body: bytes) -> bool:
    """Checks a Standard Webhooks signature, as the standardwebhooks package does, which can take its place."""
    if not timestamp.isdecimal() or abs(time.time() - float(timestamp)) > 5 * 60:
        return False
    signed = f"{key}.{timestamp}.".encode() + body
    digest = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    return any(hmac.compare_digest(b"v1," + base64.b64encode(digest), given.encode()) for given in signatures.split())


def receiver(path: str, secret: str) -> WSGIApplication:
    """The endpoint of the queue, whose signing_secrets hold the secret. An exception is a 500, which delayd retries."""

    def receive(request: WSGIEnvironment, respond: StartResponse) -> list[bytes]:
        body = request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        key, timestamp, signatures = (request.get(f"HTTP_WEBHOOK_{n}", "") for n in ("ID", "TIMESTAMP", "SIGNATURE"))
        if is_signed(secret, key, timestamp, signatures, body):
            time_out(path, key, json.loads(body)["order_id"])
            respond("204 No Content", [])
        else:
            respond("401 Unauthorized", [])
        return []

    return receive
