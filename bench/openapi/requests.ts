// Whether independent validators accept the requests that the tools build.
import { printTable } from "../harness/report.ts";
import { callTool, lockOf, sampleOf, serve } from "./imported.ts";
import { DOCUMENTS } from "./outside.ts";
import { requestsOf, VALIDATORS } from "./validators.ts";

export async function requests({ only }: { only?: string }): Promise<void> {
  const rows = [];
  for (const [api, document] of Object.entries(DOCUMENTS)) {
    if (only && only !== api) continue;
    const started = await Promise.all(
      Object.values(VALIDATORS).map((start) => start(requestsOf(document))),
    );
    const locks = await Promise.all(
      started.map(async ({ url }) => (await lockOf(document, url)).lock),
    );
    const worker = await serve(locks);
    const row = { sent: 0, accepted: locks.map(() => 0), byEither: 0 };
    for (const [name, { inputSchema }] of Object.entries(locks[0]?.tools ?? {})) {
      for (const input of [sampleOf(inputSchema, true), sampleOf(inputSchema, false)]) {
        const calls = await Promise.all(
          locks.map((_, index) => callTool(worker, `api${index}.${name}`, input)),
        );
        const passed = calls.map(({ status }) => status === "ok");
        row.sent += Number(calls[0]?.error?.code !== "invalid_input");
        row.accepted = row.accepted.map((count, index) => count + Number(passed[index]));
        if (passed.includes(true)) row.byEither++;
        else {
          const said = [JSON.stringify(input), ...calls.map(({ error }) => error?.message ?? "")];
          console.error([`${api} ${name}`, ...said.map((text) => text.slice(0, 500))].join("\n  "));
        }
      }
    }
    rows.push([
      api,
      Object.keys(locks[0]?.tools ?? {}).length,
      row.sent,
      ...row.accepted,
      row.byEither,
    ]);
    await worker.stop();
    for (const validator of started) validator.close();
  }
  printTable(
    "Requests that a validator accepts",
    ["API", "operations", "sent", ...Object.keys(VALIDATORS), "either"],
    rows,
  );
}
