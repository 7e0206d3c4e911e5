import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

/** All that `init` will do. Nothing is written until the end, so a refusal leaves no trace. */
export class Plan {
  /** The new text of each file to write. */
  readonly files = new Map<string, string>();
  /** Files that were to be created, but exist. */
  readonly kept: string[] = [];
  /** Each change to a file of the user's. */
  readonly changes: string[] = [];
  /** What only the user can do. */
  readonly todo: string[] = [];

  create(path: string, text: string): void {
    if (existsSync(path)) this.kept.push(path);
    else this.files.set(path, text);
  }

  change(path: string, text: string, summary: string): void {
    this.files.set(path, text);
    this.changes.push(`${path}: ${summary}`);
  }

  async write(): Promise<void> {
    for (const [path, text] of this.files) {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, text);
    }
  }
}
