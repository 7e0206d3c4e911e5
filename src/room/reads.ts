import { weigh } from "../util/weigh.ts";
import { hasRoom, isClear, waitForRoom } from "./room.ts";

/**
 * Makes a read, whose size nobody knows beforehand. If other answers leave no room for its result,
 * that is let go, since keeping it would take the room that is lacking. The read then waits for
 * room of that size, and is made once more. Throws `busy` if none comes.
 */
export function readInRoom<T>(read: () => Promise<T>): Promise<T> {
  return read().then((result) => {
    if (isClear("answer")) return result;
    const needs = weigh(result);
    return hasRoom("answer", needs) ? result : readAgain(read, needs);
  });
}

async function readAgain<T>(read: () => Promise<T>, needs: number): Promise<T> {
  using _result = await waitForRoom("results", needs);
  const result = await read();
  using _answer = await waitForRoom("answer", needs);
  return result;
}
