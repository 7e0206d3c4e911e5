import { remote } from "toolpost";
import { expect, test } from "vitest";
import { compileTool } from "../../../src/catalog/compile-tool.ts";
import { CLIENTS, connect } from "../serve/mcp/support.ts";
import { lock, say, startBank } from "./server.ts";

const times = { at: "2027-01-02T10:00:00", wait: "PT1.5S" };

test.each(CLIENTS)(
  "a format is the server's to judge, on the way in and out to %s",
  async (kind) => {
    const { worker } = await startBank(
      {
        "tools/call": ({ params }) => ({ ...say("set"), structuredContent: params.arguments }),
      },
      { service: { tools: { remind: { effect: "read" } } } },
    );
    const { call } = await connect(worker, kind);
    expect((await call("bank_remind", times)).structuredContent).toMatchObject(times);
    expect((await call("bank_remind", { at: 1 })).isError).toBe(true);
  },
);

test("callers are still shown the formats, and the digest still covers them", () => {
  const { remind } = remote("bank", { lock }).tools;
  const { inputSchema, outputSchema } = lock.tools.remind;
  const plain = compileTool({ ...remind, input: inputSchema, output: outputSchema });
  expect(compileTool(remind).info).toEqual(plain.info);
  expect(compileTool(remind).digest()).toBe(plain.digest());
});
