import json
import subprocess
import tempfile
import threading
import time
import unittest
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from wsgiref.simple_server import make_server

import shop

SECRET = "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXct"


class ShopTest(unittest.TestCase):
    def setUp(self) -> None:
        """Starts a shop with a `delayd dev` of its own, and orders its only lamp."""
        self.db = self.enterContext(tempfile.TemporaryDirectory()) + "/shop.db"
        for table in ("outbox", "inbox"):
            self.run_sql(subprocess.check_output(["delayd", table, "schema", "--dialect", "sqlite"], text=True))
        self.run_sql(f"PRAGMA journal_mode = WAL; {shop.TABLES} INSERT INTO stock VALUES ('lamp', 1)")

        server = self.enterContext(make_server("127.0.0.1", 0, shop.receiver(self.db, SECRET)))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_port}"

        command = ["delayd", "dev", "--queues", "-", "--outbox", f"sqlite:{self.db}"]
        delayd = self.enterContext(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        self.addCleanup(delayd.terminate)
        assert delayd.stdin and delayd.stdout
        queue = {"name": shop.QUEUE, "http": {"url": self.url}, "signing_secrets": [SECRET]}
        with delayd.stdin:
            json.dump({"queues": [queue]}, delayd.stdin)
        self.delayd = json.loads(delayd.stdout.readline())["http"]

        shop.place(self.db, "order-1", "lamp")

    def run_sql(self, script: str) -> None:
        with shop.transaction(self.db) as db:
            db.executescript(script)

    def lamps_after(self, by: str) -> int:
        try:
            urlopen(f"{self.delayd}/v1/clock:advance", json.dumps({"by": by}).encode()).close()
        except HTTPError as error:
            self.fail(error.read().decode())
        with shop.transaction(self.db) as db:
            return int(db.execute("SELECT available FROM stock").fetchone()[0])

    def test_an_unpaid_orders_stock_comes_back_after_30_minutes(self) -> None:
        self.assertEqual(self.lamps_after("25m"), 0)
        self.assertEqual(self.lamps_after("5m"), 1)

    def test_a_callback_that_fails_is_tried_again_and_returns_the_stock_once(self) -> None:
        self.run_sql("CREATE TRIGGER fault BEFORE UPDATE ON stock BEGIN SELECT RAISE(ABORT, 'the disk is full'); END")
        self.assertEqual(self.lamps_after("30m"), 0)
        self.run_sql("DROP TRIGGER fault")
        self.assertEqual(self.lamps_after("1h"), 1)

    def test_a_paid_order_keeps_its_stock(self) -> None:
        self.assertEqual(self.lamps_after("25m"), 0)
        shop.pay(self.db, "order-1")
        self.assertEqual(self.lamps_after("10d"), 0)

    def test_a_callback_with_a_wrong_signature_is_refused(self) -> None:
        headers = {"Webhook-Id": "k", "Webhook-Timestamp": str(int(time.time())), "Webhook-Signature": "v1,AAAA"}
        with self.assertRaises(HTTPError) as refusal:
            urlopen(Request(self.url, b'{"order_id": "order-1"}', headers))
        with refusal.exception as reply:
            self.assertEqual(reply.code, 401)
        self.assertEqual(self.lamps_after("0s"), 0)
