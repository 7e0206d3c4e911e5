// Follows docs/tutorial.md as a reader would: it saves each file, runs each command, and holds the
// command to the output that the page shows after it.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { blocksOf } from "../support/manual.ts";
import { run, sh, startDev, writeFiles } from "./project.ts";

/** In the page's outputs, `…` stands for the rest of a word or line. */
function patternOf(shown) {
  const escaped = shown.trimEnd().replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
  return new RegExp(escaped.replaceAll("…", ".*"));
}

export async function followTutorial(cwd, tarball, env) {
  mkdirSync(cwd);
  const options = { cwd, env };
  const blocks = blocksOf("docs/tutorial.md");
  let dev;
  let callId;
  const filledIn = (text) =>
    text.replace("git+<repository URL>", tarball).replaceAll("<callId>", callId);

  async function ask(line, shown) {
    const pattern = patternOf(filledIn(shown));
    // The inbox shows a call a moment after its answer.
    let tries = line.endsWith(" inbox") ? 10 : 1;
    let printed;
    do {
      const { stdout, stderr } = await run("sh", ["-c", `${line} --url ${dev.url}`], options);
      printed = stdout + stderr;
    } while (!pattern.test(printed) && --tries > 0);
    assert.match(printed, pattern);
    callId = printed.match(/call_\w+/g)?.at(-1) ?? callId;
  }

  try {
    for (const [index, { language, code, path }] of blocks.entries()) {
      if (path) writeFiles(cwd, { [path]: code });
      if (path && dev) {
        // A reader is slower than the reload, and this is not.
        await dev.stop();
        dev = await startDev(options);
      }
      if (language !== "sh" || code.includes("wrangler login")) continue;
      for (const line of filledIn(code).trim().split("\n")) {
        console.log(`tutorial$ ${line}`);
        assert.doesNotMatch(line, /deploy(?!.*--dry-run)/);
        if (line === "npm run dev") dev = await startDev(options);
        else if (blocks[index + 1]?.language === "text") await ask(line, blocks[index + 1].code);
        else await sh(line, options);
      }
    }
  } finally {
    await dev?.stop();
  }
}
