// Direct calls: alone, in batches, and as large as they may be.
import { equal } from "node:assert/strict";
import { API, ask } from "../../harness/http.ts";
import { checkOutput, INPUT, TOOL } from "../../parts/workloads.ts";
import { rowsOf } from "../surroundings.ts";
import { call, type Item, type Items } from "./item.ts";

/** Rows take 100 bytes each, so these are just under the limits of 4 and 8 MiB. */
const INPUT_ROWS = 41_000;
const OUTPUT_ROWS = 82_000;

function sending(tool: string): Item["setUp"] {
  return (origin, size) => {
    const input = rowsOf(size);
    return async () => equal((await call(origin, tool, input)).output, size);
  };
}

function receiving(tool: string): Item["setUp"] {
  return (origin, length) => async () =>
    equal((await call<unknown[]>(origin, tool, { length })).output?.length, length);
}

function batchOf(method: string, params: object, check: (result: never) => void): Item["setUp"] {
  return (origin, length) => async () => {
    const batch = Array.from({ length }, (_, id) => ({ jsonrpc: "2.0", id, method, params }));
    const replies = await ask<{ result: never }[]>(`${origin}${API}/execute`, batch);
    equal(replies.length, length);
    for (const { result } of replies) check(result);
  };
}

export const CALLS: Items = {
  write: { what: "a direct write of N rows", sizes: [10], count: 100, setUp: sending("rows.save") },
  batch: {
    what: "a batch of N reads",
    sizes: [13, 128],
    count: 40,
    setUp: batchOf(TOOL, INPUT, checkOutput),
  },
  "write-batch": {
    what: "a batch of N writes",
    sizes: [13, 128],
    count: 3,
    setUp: batchOf("rows.save", rowsOf(1), (result) => equal(result, 1)),
  },
  input: {
    what: "a read's input of N rows (to 4 MiB)",
    sizes: [INPUT_ROWS / 10],
    count: 1,
    setUp: sending("rows.count"),
  },
  "write-input": {
    what: "a write's input of N rows (to 4 MiB)",
    sizes: [INPUT_ROWS / 10],
    count: 1,
    setUp: sending("rows.save"),
  },
  output: {
    what: "a read's output of N rows (to 8 MiB)",
    sizes: [OUTPUT_ROWS / 10],
    count: 1,
    setUp: receiving("rows.list"),
  },
  "write-output": {
    what: "a write's output of N rows (to 8 MiB)",
    sizes: [OUTPUT_ROWS / 10],
    count: 1,
    setUp: receiving("rows.take"),
  },
};
