// Wraps a bundle to count what its Durable Objects write. `GET /meter` reads and clears the counts.
import * as bundle from "worker.js";

let cursors = [];
let isAlarmSet = false;
const sizes = { session: new Map(), directory: new Map() };
let counts = { alarms: 0, puts: 0, requests: 0 };

function spy(target, method, onCall) {
  const original = target[method].bind(target);
  target[method] = (...args) => {
    const result = original(...args);
    onCall(result);
    return result;
  };
}

function metered(kind, Base) {
  // Some frameworks find their binding by the name of the class.
  return Object.defineProperty(
    class extends Base {
      constructor(ctx, env) {
        const { storage } = ctx;
        spy(storage.sql, "exec", (cursor) => {
          cursors.push({ kind, cursor });
          sizes[kind].set(String(ctx.id), storage.sql.databaseSize);
        });
        for (const method of ["setAlarm", "deleteAlarm"]) {
          spy(storage, method, () => {
            counts.alarms++;
            isAlarmSet = method === "setAlarm";
          });
        }
        for (const store of [storage, storage.kv]) {
          for (const method of ["put", "delete"]) spy(store, method, () => counts.puts++);
        }
        super(ctx, env);
      }

      invoke(...args) {
        counts.requests++;
        return super.invoke(...args);
      }
    },
    "name",
    { value: Base.name },
  );
}

export const Session = metered("session", bundle.Session);
export const Directory = bundle.Directory ? metered("directory", bundle.Directory) : Session;

export default {
  fetch(request, env, ctx) {
    if (!request.url.endsWith("/meter")) return bundle.default.fetch(request, env, ctx);
    const reading = { session: 0, directory: 0, read: 0, isAlarmSet, ...counts };
    for (const { kind, cursor } of cursors) {
      reading[kind] += cursor.rowsWritten;
      reading.read += cursor.rowsRead;
    }
    cursors = [];
    counts = { alarms: 0, puts: 0, requests: 0 };
    const [sessionBytes, directoryBytes] = Object.values(sizes).map((size) =>
      size.values().reduce((sum, bytes) => sum + bytes, 0),
    );
    return Response.json({ ...reading, sessionBytes, directoryBytes });
  },
};
