import { spawnSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  globSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { writeFiles } from "../../package/project.ts";
import { root } from "../../support/aliases.ts";
import { blocksOf } from "../../support/manual.ts";

const textOf = (page) => readFileSync(join(root, page), "utf8");
// A clone's owner may have written a README of their own.
const pages = globSync(["README.md", "{docs,examples}/**/*.md"], { cwd: root }).filter(
  (page) => page !== "README.md" || textOf(page).startsWith("# Toolpost\n"),
);

test("each ts block passes the type check", () => {
  mkdirSync(join(root, ".wrangler"), { recursive: true });
  const folder = mkdtempSync(join(root, ".wrangler/docs-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const blocks = pages.flatMap((page) => {
    const name = page.replace(/\W/g, "-");
    return blocksOf(page)
      .filter(({ language }) => language === "ts")
      .map(({ code, path }, index) =>
        // A block that names no file is checked as if it lay in the project's root.
        path
          ? [`${name}/${path}`, code]
          : [`${name}-${index + 1}.ts`, code.replaceAll(/from "(\.\.\/)+/g, 'from "./')],
      );
  });
  for (const [name, code] of blocks) writeFiles(folder, { [name]: `${code}\nexport {};\n` });
  // A page's own files stand beside the template's.
  for (const page of new Set(blocks.flatMap(([name]) => /^[^/]+(?=\/)/.exec(name) ?? []))) {
    for (const part of ["tools", "agents"]) {
      cpSync(join(root, "test/e2e/fixtures/docs", part), join(folder, page, part), {
        recursive: true,
        force: false,
      });
    }
  }
  const config = {
    extends: "../../tsconfig.json",
    compilerOptions: { rootDirs: [".", "../../test/e2e/fixtures/docs"] },
    include: ["**/*.ts"],
    exclude: [],
  };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));

  const { status, stdout } = spawnSync(join(root, "node_modules/.bin/tsc"), ["-p", folder], {
    encoding: "utf8",
  });
  expect(blocks.length).toBeGreaterThan(20);
  expect([stdout, status]).toEqual(["", 0]);
});

test("each tsx block is from the React example, which is type-checked", () => {
  const squeezed = (code) => code.replace(/\s/g, "");
  const example = squeezed(textOf("examples/react-chat/page/main.tsx"));
  const blocks = pages.flatMap(blocksOf).filter(({ language }) => language === "tsx");
  expect(blocks).not.toEqual([]);
  expect(blocks.filter(({ code }) => !example.includes(squeezed(code)))).toEqual([]);
});

test.each(pages)("the links of %s lead somewhere", (page) => {
  const prose = textOf(page).replace(/^```.*?^```/gms, "");
  const broken = [...prose.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].filter(
    ([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(join(root, target))) return true;
      const headings = anchor ? (textOf(target).match(/^#+ .*/gm) ?? []) : [];
      const slugs = headings.map((line) =>
        line
          .replace(/^#+ |[^\w -]/g, "")
          .toLowerCase()
          .replaceAll(" ", "-"),
      );
      return anchor && !slugs.includes(anchor);
    },
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});
