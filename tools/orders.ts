import { type Env, service, ToolError, tool } from "toolpost";
import * as z from "zod";
import { orderView } from "./order-view.ts";

declare global {
  namespace Cloudflare {
    interface Env {
      ORDERS_DB: D1Database;
    }
  }
}

const orderId = z.string().trim().toUpperCase().describe("The order's ID, such as A-1001.");

const order = z.object({
  orderId: z.string(),
  item: z.string(),
  totalCents: z.int(),
  refundedCents: z.int(),
});

export const orders = service("orders", {
  description: "Look up and refund orders.",
  tools: {
    get: tool({
      description: "Look up an order: its item, its total and what has been refunded.",
      input: z.object({ orderId }),
      output: order,
      effect: "read",
      ui: orderView,
      run: async ({ orderId }, { env }) => findOrder(await database(env), orderId),
    }),

    refund: tool({
      description: "Refund part or all of an order.",
      input: z.object({ orderId, cents: z.int().positive() }),
      output: z.object({ refundId: z.string() }),
      effect: "write",
      approval: ({ cents }) => cents > 5_000,

      async run({ orderId, cents }, { env, callId }) {
        const db = await database(env);
        // One statement checks the balance and adds the refund, so two refunds cannot overdraw it.
        const { meta } = await db
          .prepare(
            `INSERT OR IGNORE INTO refunds SELECT ?1, orderId, ?3 FROM balances
             WHERE orderId = ?2 AND refundedCents + ?3 <= totalCents`,
          )
          .bind(callId, orderId, cents)
          .run();
        if (meta.changes > 0) return { refundId: callId };
        const { totalCents, refundedCents } = await findOrder(db, orderId);
        throw new ToolError(
          `Not refunded: ${orderId} has ${totalCents - refundedCents} cents left to refund.`,
        );
      },

      async reconcile({ orderId }, { env, callId }) {
        // An empty refund takes the call's ID, so an attempt that is still on its way cannot land.
        const cents = await (await database(env))
          .prepare(
            "INSERT INTO refunds VALUES (?, ?, 0) ON CONFLICT DO UPDATE SET cents = cents RETURNING cents",
          )
          .bind(callId, orderId)
          .first<number>("cents");
        return cents ? { status: "done", output: { refundId: callId } } : { status: "never" };
      },
    }),
  },
});

async function findOrder(db: D1Database, id: string): Promise<z.input<typeof order>> {
  const found = await db
    .prepare("SELECT * FROM balances WHERE orderId = ?")
    .bind(id)
    .first<z.input<typeof order>>();
  if (!found) throw new ToolError(`There is no order ${id}.`, { code: "not_found" });
  return found;
}

const SET_UP = [
  "CREATE TABLE IF NOT EXISTS orders (orderId TEXT PRIMARY KEY, item TEXT, totalCents INTEGER)",
  "CREATE TABLE IF NOT EXISTS refunds (callId TEXT PRIMARY KEY, orderId TEXT, cents INTEGER)",
  "CREATE INDEX IF NOT EXISTS refunds_by_order ON refunds (orderId)",
  `CREATE VIEW IF NOT EXISTS balances AS SELECT *,
     (SELECT total(cents) FROM refunds WHERE refunds.orderId = orders.orderId) AS refundedCents
   FROM orders`,
  `INSERT OR IGNORE INTO orders VALUES
     ('A-1001', 'Carbide insert set', 4200), ('A-1002', 'Quick-change toolpost', 18900)`,
];

/** The example creates its own tables. A real service would use D1's migrations. */
async function database({ ORDERS_DB: db }: Env): Promise<D1Database> {
  const ready = await db.prepare("SELECT 1 FROM sqlite_master WHERE name = 'balances'").first();
  if (!ready) await db.batch(SET_UP.map((statement) => db.prepare(statement)));
  return db;
}
