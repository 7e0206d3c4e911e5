import { getToolUiResourceUri } from "@modelcontextprotocol/ext-apps/app-bridge";
import { RESOURCE_MIME_TYPE } from "@modelcontextprotocol/ext-apps/server";
import { createCatalog, resource, service } from "toolpost";
import { testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { CLIENTS, connect, keyOf, read, withKeys, write } from "./support.ts";

const icons = [{ src: "https://example.com/icon.png", sizes: ["48x48"] }];
const csp = { ui: { csp: { connectDomains: ["https://example.com"] } } };
const page = (uri, more) => resource({ uri, description: "A page.", read: () => "<p>", ...more });

const shop = service("shop", {
  resources: {
    cart: page("ui://shop/cart", {
      title: "Cart",
      icons,
      annotations: { priority: 1 },
      _meta: csp,
    }),
    notes: page("shop://notes"),
  },
  tools: {
    add: write(() => "Added.", {
      title: "Add to cart",
      icons,
      annotations: { destructiveHint: false, openWorldHint: false },
      _meta: { "example.com/group": "cart", ui: { visibility: ["app"] } },
      ui: "ui://shop/cart",
    }),
    audit: read(() => "Fine.", { ui: page("ui://shop/admin") }),
  },
});

test.each(CLIENTS)(
  "%s: whoever may call a tool sees its metadata, and reads its app alone",
  async (kind) => {
    const worker = await testWorker({
      services: [shop],
      env: withKeys({ ada: ["call:shop.add"] }),
    });
    const { client, tools } = await connect(worker, kind, { key: keyOf("ada") });

    expect(tools[0]).toMatchObject({
      title: "Add to cart",
      icons,
      annotations: {
        readOnlyHint: false,
        idempotentHint: false,
        destructiveHint: false,
        openWorldHint: false,
      },
      _meta: { "example.com/group": "cart", ui: { visibility: ["app"] } },
    });
    const uri = getToolUiResourceUri(tools[0]);
    const app = { uri: "ui://shop/cart", mimeType: RESOURCE_MIME_TYPE, _meta: csp };
    expect((await client.listResources()).resources).toMatchObject([
      { ...app, title: "Cart", icons, annotations: { priority: 1 } },
    ]);
    expect((await client.readResource({ uri })).contents).toEqual([{ ...app, text: "<p>" }]);
    for (const uri of ["ui://shop/admin", "shop://notes"]) {
      await expect(client.readResource({ uri })).rejects.toThrow("no resource");
    }
  },
);

test("metadata is listed over HTTP too, and is no part of a tool's digest", async () => {
  const worker = await testWorker({ services: [shop] });
  const { tools } = (await worker.api("tools")).body;
  expect(tools["shop.add"]).toMatchObject({ title: "Add to cart", icons, ui: "ui://shop/cart" });

  const plain = service("shop", { tools: { add: write(() => "Added.") } });
  const digestIn = (one) =>
    createCatalog({ services: [one] })
      .find("shop.add")
      .digest();
  expect(digestIn(shop)).toBe(digestIn(plain));
});

test.each([
  [
    { annotations: { readOnlyHint: true } },
    'readOnlyHint cannot be true when the effect is "write"',
  ],
  [{ annotations: { openWorldHint: "no" } }, "openWorldHint must be true or false"],
  [{ annotations: { openWorld: true } }, 'did you mean "openWorldHint"'],
  [{ ui: "ui://shop/missing" }, "ui must be a ui:// resource"],
  [{ icons: ["icon.png"] }, "icons must be a list"],
  [{ task: true }, 'task can only be "required"'],
  [{ title: 3 }, "title must be text"],
  [{ _meta: [] }, "_meta must be an object"],
])("%j is refused by name", (options, message) => {
  const services = [service("shop", { tools: { add: write(() => "", options) } })];
  expect(() => createCatalog({ services })).toThrow(message);
});
