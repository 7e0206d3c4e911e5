import { createWorker } from "toolpost";
import { clerk, records } from "./records.ts";

const { fetch, Session, Directory } = createWorker({ services: [records], agents: [clerk] });

export { Directory, Session };
export default { fetch };
