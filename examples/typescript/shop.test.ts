import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { DatabaseSync } from "node:sqlite";
import { type TestContext, test } from "node:test";
import { pay, place, queue, receiver, tables } from "./shop.ts";

const secret = "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXct";

/** Starts a shop with one lamp, and a `delayd dev` of its own. */
async function openShop(t: TestContext) {
  const folder = mkdtempSync(join(tmpdir(), "shop-"));
  const db = new DatabaseSync(join(folder, "shop.db"), { timeout: 10_000 });
  for (const table of ["outbox", "inbox"]) {
    db.exec(execFileSync("delayd", [table, "schema", "--dialect", "sqlite"], { encoding: "utf8" }));
  }
  db.exec(`PRAGMA journal_mode = WAL; ${tables}; INSERT INTO stock VALUES ('lamp', 1)`);

  const server = receiver(db, secret).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const delayd = spawn("delayd", ["dev", "--queues", "-", "--outbox", `sqlite:${db.location()}`], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const stopped = once(delayd, "exit");
  t.after(async () => {
    delayd.kill();
    await stopped;
    server.close();
    db.close();
    rmSync(folder, { recursive: true });
  });
  delayd.stdin.end(JSON.stringify({ queues: [{ name: queue, http: { url }, signing_secrets: [secret] }] }));
  const { value: ready } = await createInterface(delayd.stdout)[Symbol.asyncIterator]().next();
  assert.ok(ready, "delayd dev did not start");
  const { http } = JSON.parse(ready) as { http: string };

  return {
    db,
    url,
    lamps: () => db.prepare("SELECT available FROM stock").get()?.available,
    async advance(by: string): Promise<void> {
      const reply = await fetch(`${http}/v1/clock:advance`, { method: "POST", body: JSON.stringify({ by }) });
      assert.equal(reply.status, 200, await reply.text());
    },
  };
}

test("an unpaid order's stock comes back after 30 minutes", async (t) => {
  const { db, lamps, advance } = await openShop(t);
  place(db, "order-1", "lamp");
  await advance("25m");
  assert.equal(lamps(), 0);
  await advance("5m");
  assert.equal(lamps(), 1);
});

test("a callback that fails is tried again, and returns the stock once", async (t) => {
  const { db, lamps, advance } = await openShop(t);
  place(db, "order-1", "lamp");
  db.exec("CREATE TRIGGER fault BEFORE UPDATE ON stock BEGIN SELECT RAISE(ABORT, 'the disk is full'); END");
  await advance("30m");
  assert.equal(lamps(), 0);
  db.exec("DROP TRIGGER fault");
  await advance("1h");
  assert.equal(lamps(), 1);
});

test("a paid order keeps its stock", async (t) => {
  const { db, lamps, advance } = await openShop(t);
  place(db, "order-1", "lamp");
  await advance("25m");
  pay(db, "order-1");
  await advance("10d");
  assert.equal(lamps(), 0);
});

test("a callback with no signature is refused", async (t) => {
  const { db, url, lamps } = await openShop(t);
  place(db, "order-1", "lamp");
  const reply = await fetch(url, { method: "POST", body: '{"order_id": "order-1"}' });
  assert.equal(reply.status, 401);
  assert.equal(lamps(), 0);
});
