// An order, its timeout, and the callback that returns its stock once.
// The database is SQLite so that it runs anywhere. With MySQL or PostgreSQL only the driver's calls differ.
import { createServer, type Server } from "node:http";
import type { DatabaseSync } from "node:sqlite";
import { buffer } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

export const queue = "order-timeout";
const payWithinMs = 30 * 60_000;

/** The shop's own tables. `delayd outbox schema` and `delayd inbox schema` print the other two. */
export const tables = `
  CREATE TABLE stock (sku TEXT PRIMARY KEY, available INTEGER NOT NULL CHECK (available >= 0));
  CREATE TABLE orders (id TEXT PRIMARY KEY, sku TEXT NOT NULL, state TEXT NOT NULL)`;

interface Timeout {
  order_id: string;
}

function transaction(db: DatabaseSync, work: () => void): void {
  db.exec("BEGIN IMMEDIATE");
  try {
    work();
    db.exec("COMMIT");
  } catch (error) {
    db.exec("ROLLBACK");
    throw error;
  }
}

/** The order and its timeout commit together. */
export function place(db: DatabaseSync, id: string, sku: string): void {
  const timeout: Timeout = { order_id: id };
  transaction(db, () => {
    db.prepare("UPDATE stock SET available = available - 1 WHERE sku = ?").run(sku);
    db.prepare("INSERT INTO orders VALUES (?, ?, 'unpaid')").run(id, sku);
    db.prepare("INSERT INTO delayd_outbox (op, queue, task_id, delay_ms, payload) VALUES ('schedule', ?, ?, ?, ?)").run(
      queue,
      id,
      payWithinMs,
      JSON.stringify(timeout),
    );
  });
}

export function pay(db: DatabaseSync, id: string): void {
  transaction(db, () => {
    db.prepare("UPDATE orders SET state = 'paid' WHERE id = ? AND state = 'unpaid'").run(id);
    db.prepare("INSERT INTO delayd_outbox (op, queue, task_id) VALUES ('cancel', ?, ?)").run(queue, id);
  });
}

function timeOut(db: DatabaseSync, key: string, { order_id }: Timeout): void {
  transaction(db, () => {
    // The key commits with the effect, so a repeated callback finds it and does nothing.
    const fresh = db
      .prepare("INSERT INTO delayd_inbox (idempotency_key, received_at_ms) VALUES (?, ?) ON CONFLICT DO NOTHING")
      .run(key, Date.now());
    if (!fresh.changes) return;
    // A cancel can lose to the timer, so the order's state decides.
    const closed = db.prepare("UPDATE orders SET state = 'closed' WHERE id = ? AND state = 'unpaid'").run(order_id);
    if (!closed.changes) return;
    db.prepare("UPDATE stock SET available = available + 1 WHERE sku = (SELECT sku FROM orders WHERE id = ?)").run(
      order_id,
    );
  });
}

/** The endpoint of the queue, whose signing_secrets hold the secret. */
export function receiver(db: DatabaseSync, secret: string): Server {
  const webhook = new Webhook(secret);
  return createServer(async (request, response) => {
    let timeout: Timeout;
    try {
      // The signature is over the bytes as they came, so verify before any JSON middleware.
      timeout = webhook.verify(await buffer(request), request.headers as Record<string, string>) as Timeout;
    } catch (error) {
      response.writeHead(401).end(String(error));
      return;
    }
    try {
      timeOut(db, String(request.headers["webhook-id"]), timeout);
      response.writeHead(204).end();
    } catch (error) {
      response.writeHead(500).end(String(error)); // delayd keeps the text in the task's history, and tries again
    }
  });
}
