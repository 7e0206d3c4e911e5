import { createWorker } from "toolpost";
import agents from "./agents/index.ts";
import services from "./tools/index.ts";

const { fetch, Session, Directory } = createWorker({ services, agents });

export { Directory, Session };
export default { fetch };
