import { createWorker, type OpenApiLock, openapi } from "toolpost";

/** `serve` puts the locks in place of this text, so that one bundle does for every document. */
const locks: OpenApiLock[] = JSON.parse("THE LOCKS");

const { fetch, Session, Directory } = createWorker({
  services: locks.map((lock, index) => openapi(`api${index}`, { lock })),
});

export { Directory, Session };
export default { fetch };
