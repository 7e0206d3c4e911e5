// Quick and seeded by default. For a long run: FUZZ_RUNS=4000 FUZZ_SEED=2 npx vitest run schema/fuzz

import { Validator } from "@cfworker/json-schema";
import Ajv from "ajv";
import Ajv2019 from "ajv/dist/2019.js";
import Ajv2020 from "ajv/dist/2020.js";
import Ajv4 from "ajv-draft-04";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import * as z from "zod";
import { compileUriTemplate } from "../../../src/catalog/entries/uri-template.ts";
import { Budget } from "../../../src/schema/budget.ts";
import { createCoercer, createPruner } from "../../../src/schema/coerce.ts";
import { compileSchema } from "../../../src/schema/compile.ts";
import {
  basicSchema,
  plainKeyedSchema,
  portableSchema,
  withPlainKeys,
} from "../../../src/schema/dialects.ts";
import { flattenRoot } from "../../../src/schema/flatten.ts";
import {
  compilePattern,
  isValidPattern,
  toUnicodePattern,
} from "../../../src/schema/validator/pattern.ts";
import { parseExact, quoteInexact } from "../../../src/util/json.ts";
import { checkGeminiSchema } from "../../support/models/gemini.ts";
import { regex, schemaOf, subject, value, zodFrom, zodRecipe } from "./generators.ts";

const RUNS = Number(process.env.FUZZ_RUNS ?? 60);
const seed = Number(process.env.FUZZ_SEED ?? 1);
const values = fc.array(value, { minLength: 30, maxLength: 30 });

const holds = (name, arbitraries, predicate, scale = 1) =>
  test(name, { timeout: 120_000 + RUNS * 100 }, () =>
    fc.assert(
      fc.asyncProperty(...arbitraries, async (...given) => void (await predicate(...given))),
      {
        seed,
        numRuns: RUNS * scale,
        interruptAfterTimeLimit: 100_000 + RUNS * 100,
        markInterruptAsFailure: true,
      },
    ),
  );

const DRAFTS = [
  [4, Ajv4, "4"],
  [6, Ajv, "7"],
  [7, Ajv, "7"],
  [2019, Ajv2019, "2019-09"],
  [2020, Ajv2020, "2020-12"],
];
const metaSchema = new Ajv2020({ strict: false });
const fits = (compiled, given) => compiled.check(given).problems === undefined;

function verdictOf(validate, given) {
  try {
    return validate(given);
  } catch {
    return undefined;
  }
}

// Ajv has faults of its own, around `contains` and `unevaluated*`, and some of its code throws. Where
// it disagrees, a second validator must be on our side.
for (const [draft, Reference, name] of DRAFTS) {
  holds(`draft ${draft} is judged as Ajv judges it`, [schemaOf(draft), values], (schema, all) => {
    const compiled = compileSchema(schema, "input");
    const ajv = new Reference({ strict: false, validateSchema: false, meta: false }).compile(
      schema,
    );
    for (const given of all) {
      const ours = fits(compiled, given);
      if (ours === verdictOf(ajv, given)) continue;
      const second = new Validator(JSON.parse(JSON.stringify(schema)), name, false);
      expect([given, ours]).toEqual([given, second.validate(given).valid]);
    }
  });
}

holds(
  "coercing and pruning change no value that fits, and never their argument",
  [schemaOf(2020), values],
  (schema, all) => {
    const compiled = compileSchema(schema, "input");
    for (const rewrite of [createCoercer(schema), createPruner(schema)]) {
      for (const given of all) {
        const before = JSON.stringify(given);
        const after = rewrite(given);
        expect(JSON.stringify(given)).toBe(before);
        if (fits(compiled, given)) expect(after).toEqual(given);
      }
    }
  },
  3,
);

holds(
  "every form for a model is a valid schema that its API takes",
  [schemaOf(2020, { odd: true })],
  (schema) => {
    const { json } = compileSchema(schema, "input");
    const root = { ...json, type: "object" };
    for (const form of [portableSchema(root), plainKeyedSchema(root)]) {
      const sent = JSON.parse(JSON.stringify(form));
      expect(metaSchema.validateSchema(sent), metaSchema.errorsText()).toBe(true);
      expect(
        Object.keys(sent).filter(
          (keyword) => /Of$|^(not|enum|\$ref)$/.test(keyword) && keyword !== "multipleOf",
        ),
      ).toEqual([]);
      expect(sent).toMatchObject({ type: "object", properties: {} });
      expect(() => compileSchema(sent, "input")).not.toThrow();
    }
    expect(() => compileSchema(withPlainKeys(flattenRoot(root)), "input")).not.toThrow();
    const basic = JSON.parse(JSON.stringify(basicSchema(root)));
    expect(basic.type).toBe("object");
    checkGeminiSchema(basic);
  },
  3,
);

holds(
  "a guarded zod schema gives what zod gives",
  [zodRecipe, values],
  async (recipe, all) => {
    for (const [io, object] of [
      ["input", z.strictObject],
      ["output", z.object],
    ]) {
      const compiled = compileSchema(zodFrom(z, recipe, z.object), io);
      const plain = zodFrom(z, recipe, object);
      const coerce = createCoercer(compiled.json);
      for (const given of all) {
        const [ours, theirs] = await Promise.allSettled([
          (async () => compiled.check(given))(),
          plain.safeParseAsync(given),
        ]);
        expect([given, ours.status, ours.value?.problems === undefined, ours.value?.value]).toEqual(
          [given, theirs.status, theirs.value?.success ?? true, theirs.value?.data],
        );
        if (io === "input" && theirs.value?.success) expect(coerce(given)).toEqual(given);
      }
    }
  },
  3,
);

holds(
  "a pattern matches what RegExp matches",
  [regex, fc.constantFrom("", "", "i", "s", "m"), fc.array(subject, { minLength: 20 })],
  (source, flags, texts) => {
    expect(toUnicodePattern(source)).toBe(source);
    const matches = compilePattern(flags ? `(?${flags}:${source})` : source);
    const budget = new Budget(texts);
    // V8 also tries the middle of a surrogate pair, which the standard does not. And it forgets a
    // group's own flags in some repeats, so it gets them for the whole pattern.
    const native = new RegExp(`^[^]*?(?:${source})`, `u${flags}`);
    for (const text of texts)
      expect([text, matches(text, budget)]).toEqual([text, native.test(text)]);
  },
  10,
);

holds(
  "a pattern that only lax engines take keeps its meaning",
  [
    fc.string({
      unit: fc.constantFrom(..."a:_-[]{}^1,", "\\:", "\\_", "\\-", "\\w", "\\]", "\\,", "\\\\"),
    }),
    fc.array(fc.string({ unit: fc.constantFrom(..."a:_-]{}1,\\"), maxLength: 3 }), {
      minLength: 20,
    }),
  ],
  (source, texts) => {
    let lax;
    try {
      lax = new RegExp(source);
    } catch {
      return;
    }
    const upgraded = toUnicodePattern(source);
    if (isValidPattern(source)) expect(upgraded).toBe(source);
    const matches = compilePattern(new RegExp(upgraded, "u").source);
    for (const text of texts)
      expect([text, matches(text, new Budget(text))]).toEqual([text, lax.test(text)]);
  },
  10,
);

holds(
  "a whole number keeps its digits or is refused, and every double passes",
  [
    fc.bigInt({ min: -(10n ** 20n), max: 10n ** 20n }),
    fc.nat(12),
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    fc.string(),
  ],
  (large, cut, double, key) => {
    const digits = String(large / 10n ** BigInt(cut));
    const json = `{${JSON.stringify(key)}:[${JSON.stringify(double)},${digits}]}`;
    const survives = JSON.stringify(Number(digits)) === digits;
    if (survives) expect(JSON.stringify(parseExact(json))).toBe(json);
    else expect(() => parseExact(json)).toThrow(`[1]: the number ${digits} `);
    expect(String(JSON.parse(quoteInexact(json))[key][1])).toBe(digits);
  },
  10,
);

const word = fc.string({ unit: fc.constantFrom(..."a1/?#%&=+ -.~é😀"), minLength: 1 });
holds(
  "a URI template reads back what was put into it",
  [
    fc.array(fc.tuple(word, fc.constantFrom("/", "/x/", ":", ".json/", "-", "é")), {
      maxLength: 3,
    }),
    word,
    word,
  ],
  (parts, path, query) => {
    const template = `s://${parts.map(([, literal], index) => `{v${index}}${literal}`).join("")}{+path}{?q}`;
    const start = parts.map(([text, literal]) => encodeURIComponent(text) + literal).join("");
    const uri = `s://${start}${path.split("/").map(encodeURIComponent).join("/")}?q=${encodeURIComponent(query)}`;
    // A value that holds its own separator could be read in two ways.
    fc.pre(parts.every(([text, literal]) => !encodeURIComponent(text).includes(literal[0])));
    const expected = Object.fromEntries(parts.map(([text], index) => [`v${index}`, text]));
    expect(compileUriTemplate(template).match(uri)).toEqual({ ...expected, path, q: query });
  },
  10,
);
