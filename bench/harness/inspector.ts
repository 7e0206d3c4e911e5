import { once } from "node:events";
import type { Workerd } from "./workerd.ts";

export interface Inspector {
  ask<Result>(method: string, params?: object): Promise<Result>;
  close(): void;
}

/** A DevTools session with the Worker's isolate. The server must have been started with `inspect`. */
export async function inspect({ inspectorPort }: Workerd): Promise<Inspector> {
  const socket = new WebSocket(`ws://127.0.0.1:${inspectorPort}/main`);
  const waiting = new Map<number, PromiseWithResolvers<unknown>>();
  socket.addEventListener("message", ({ data }) => {
    const { id, result, error } = JSON.parse(data);
    if (error) waiting.get(id)?.reject(new Error(error.message));
    else waiting.get(id)?.resolve(result);
  });
  socket.addEventListener("close", () => {
    for (const { reject } of waiting.values()) reject(new Error("workerd closed the inspector."));
  });
  await once(socket, "open");
  return {
    ask<Result>(method: string, params = {}) {
      const id = waiting.size + 1;
      const reply = Promise.withResolvers<unknown>();
      waiting.set(id, reply);
      socket.send(JSON.stringify({ id, method, params }));
      return reply.promise as Promise<Result>;
    },
    close: () => socket.close(),
  };
}
