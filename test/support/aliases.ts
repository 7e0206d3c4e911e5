import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../../", import.meta.url));

/** The library's import names, for files that no tsconfig covers. */
export const aliases = {
  "toolpost/client": `${root}src/client/index.ts`,
  "toolpost/testing": `${root}src/testing/index.ts`,
  toolpost: `${root}src/index.ts`,
};
