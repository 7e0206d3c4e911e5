// The same tools as in toolpost.ts, behind a connection.
import { connection, createWorker, service } from "toolpost";
import { records } from "./records.ts";

const tools = Object.fromEntries(
  Object.entries(records.tools).map(([key, { name, service, ...tool }]) => [key, tool]),
);

const { fetch, Session, Directory } = createWorker({
  services: [service("records", { tools, connection: connection("records", { type: "token" }) })],
});

export { Directory, Session };
export default { fetch };
