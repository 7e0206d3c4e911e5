import { PassThrough, type Readable } from "node:stream";
import { Client, ProtocolError, serializeMessage } from "@modelcontextprotocol/client";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { messageOf } from "../../api/errors.ts";
import { CLIENT_INFO, MAX_ANSWER_BYTES } from "../../upstream/mcp/exchange.ts";
import { messagesIn } from "../../upstream/mcp/messages.ts";
import { withoutNulls } from "../../util/json.ts";
import { note } from "../output.ts";
import { readLines } from "./lines.ts";
import { digestOfLaunch, type Launch } from "./mcp-json.ts";
import { type ProcessGroup, startGroup } from "./process-group.ts";

export interface Running {
  client: Client;
  /** Of the command line and its files when this process started. */
  digest: string;
}

export interface Child {
  /** The server's process, which is started again if it has ended. */
  running(): Promise<Running>;
  stop(): Promise<void>;
}

export function childOf(launch: Launch): Child {
  let current: Promise<Running> | undefined;
  let stopped = false;
  const groups = new Set<ProcessGroup>();

  async function connect(mode: "legacy" | "auto"): Promise<Client> {
    const group = await startGroup(launch);
    const end = (): Promise<unknown> => group.end().then(() => groups.delete(group));
    groups.add(group);
    if (stopped) {
      await end();
      throw new Error("The bridge has stopped.");
    }
    const client = new Client(CLIENT_INFO, { versionNegotiation: { mode } });
    // This transport is JSON lines over any two streams; the client's own would spawn the process.
    const transport = new StdioServerTransport(wellFormedLines(group.stdout), group.stdin, {
      maxBufferSize: MAX_ANSWER_BYTES,
    });
    transport.onclose = end;
    await client.connect(transport);
    return client;
  }

  async function start(): Promise<Running> {
    try {
      const digest = await digestOfLaunch(launch);
      // The old handshake goes first, because some servers exit on a request that precedes it.
      const client = await connect("legacy").catch((error) => {
        if (error instanceof ProtocolError) return connect("auto");
        throw error;
      });
      client.onclose = () => {
        current = undefined;
        if (!stopped) note(`${launch.name} has ended. The next request starts it again.`);
      };
      return { client, digest };
    } catch (error) {
      current = undefined;
      throw new Error(`${launch.name} did not start: ${messageOf(error)}`);
    }
  }

  return {
    running() {
      current ??= start();
      return current;
    },
    async stop() {
      stopped = true;
      await Promise.all(Array.from(groups, (group) => group.end()));
    },
  };
}

/** A server's output in the form that the SDK's client insists on. It ends with `stdout`. */
function wellFormedLines(stdout: Readable): Readable {
  const output = new PassThrough();
  readLines(stdout, (line) => {
    for (const message of messagesIn(line)) {
      if ("result" in message) {
        // A handshake's result is all the protocol's own. Deeper in any other, null may be data.
        const depth = "capabilities" in message.result ? Number.POSITIVE_INFINITY : 1;
        message.result = withoutNulls(message.result, depth);
      }
      output.write(serializeMessage(message));
    }
  });
  stdout.on("close", () => output.end());
  return output;
}
