import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { root } from "../../support/aliases.ts";

const env = {
  ...process.env,
  WRANGLER_SEND_METRICS: "false",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
};
const run = (name) => promisify(execFile)("node", ["examples/run.ts", name], { cwd: root, env });

const PRINTS = {
  hello: /time_now answered: .*\d\d:\d\d/,
  tools: /Quote: 700 cents\nBooking: pending\nAfter approval: ok\nClerk: .*1150/s,
  "multi-turn":
    /P-1042 is in Lisbon.*user: Now weigh it.*P-1042 weighs.*After a reset: 0 messages/s,
  streaming: /\(weather.forecast: ok\)\n.*Fog at dawn/,
  hooks: /Masked: .*"card":"\*{4}4242".*Blocked: .*This is a dry run/s,
  cron: /The check completed: .*tape/,
  webhook: /Unsigned: 401\nDelivered three times: 202 202 202\nRuns: evt_1\n/,
  render: /Started: deferred\nRendered: .*sunrise\.mp4/,
  triage: /To confirm: invoices.refund .*INV-7.*Triage: .*refunded/s,
  queue: /call.decided orders.refund by admin\n.*call.ended .*\n.*call.waiting /,
  "custom-provider": /PIECES OF EIGHT/,
};

test.each(Object.keys(PRINTS))("the %s example runs as its README says", async (name) => {
  expect((await run(name)).stdout).toMatch(PRINTS[name]);
});

test("a wrong name lists the examples, all of which are tested", async () => {
  const { code, stderr } = await run("nope").catch((error) => error);
  expect(code).toBe(1);
  expect(stderr).toContain(`<${Object.keys(PRINTS).sort().join("|")}>`);
});
