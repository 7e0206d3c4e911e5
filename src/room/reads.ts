import { weigh } from "../util/weigh.ts";
import { hasRoom, isClear, waitForRoom } from "./room.ts";

/**
 * Makes a read, whose size nobody knows beforehand. If other answers leave no room for its result,
 * that is let go, since keeping it would take the room that is lacking. The read then waits for
 * room of that size, and is made once more. Throws `busy` if none comes.
 */
export async function readInRoom<T>(read: () => Promise<T>): Promise<T> {
  const first = await read().then(keepIfItFits);
  if ("result" in first) return first.result;
  using _result = await waitForRoom("results", first.needs);
  const result = await read();
  using _answer = await waitForRoom("answer", first.needs);
  return result;
}

function keepIfItFits<T>(result: T): { result: T } | { needs: number } {
  if (isClear("answer")) return { result };
  const needs = weigh(result);
  return hasRoom("answer", needs) ? { result } : { needs };
}
