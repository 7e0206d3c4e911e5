// zod copies every value, and makes several times its size in garbage as it does. Most values would
// come out just as they went in, and for a plain schema that can be seen without making anything.
import type * as z from "zod";

type Zod = z.core.$ZodType;

/** One `payload` serves all the strings and numbers of a value, since the first issue ends the test. */
type Test = (value: unknown, payload: z.core.ParsePayload) => boolean;

const LEAF = /^(string|number|boolean|null|enum|literal)$/;

/** zod's own checks. A refinement is the user's code, which must not run twice. */
const OWN_CHECK = /^(\w+_(than|format|length)|length_equals|multiple_of)$/;

const AT_ONCE = { async: false };

/** Whether parsing would surely give an equal value, with its keys in the same order. If not, ask zod. */
export function createAsIsTest(root: Zod): (value: unknown) => boolean {
  const tests = new Map<Zod, Test | undefined>();

  /** Nothing for a schema that is not plain, or that contains itself. */
  function testOf(schema: Zod): Test | undefined {
    if (!tests.has(schema)) tests.set(schema, undefined).set(schema, build(schema));
    return tests.get(schema);
  }

  function build(schema: Zod): Test | undefined {
    const { def } = (schema as z.core.$ZodTypes)._zod;
    if (LEAF.test(def.type)) return leafTest(schema);
    if (def.checks?.length) return undefined;
    if (def.type === "object") return objectTest(def.shape, testOf);
    if (def.type === "array") {
      const fits = testOf(def.element);
      return fits && arrayTest(fits);
    }
    // No test passes `undefined`, so none passes a value that a default would replace.
    if (def.type === "optional" || def.type === "default") return testOf(def.innerType);
    if (def.type !== "nullable") return undefined;
    const fits = testOf(def.innerType);
    return fits && ((value, payload) => value === null || fits(value, payload));
  }

  const test = testOf(root);
  return (value) => test?.(value, { value, issues: [] }) ?? false;
}

function leafTest({ _zod: leaf }: Zod): Test | undefined {
  const checks = (leaf.def.checks ?? []).map(({ _zod }) => _zod.def);
  const isPlain =
    checks.every(({ check }) => OWN_CHECK.test(check)) &&
    [leaf.def, ...checks].every((def) => !Reflect.get(def, "fn") && !Reflect.get(def, "coerce"));
  if (!isPlain) return undefined;
  return (value, payload) => {
    payload.value = value;
    leaf.run(payload, AT_ONCE);
    return value !== undefined && payload.issues.length === 0 && payload.value === value;
  };
}

function arrayTest(fits: Test): Test {
  return (value, payload) => {
    if (!Array.isArray(value) || !isBare(value, Array.prototype)) return false;
    for (let index = 0; index < value.length; index++) {
      if (!fits(value[index], payload)) return false;
    }
    return true;
  };
}

function objectTest(
  shape: z.core.$ZodShape,
  testOf: (field: Zod) => Test | undefined,
): Test | undefined {
  const fields: { key: string; fits: Test; mayLack: boolean }[] = [];
  for (const key of Reflect.ownKeys(shape)) {
    const field = Reflect.get(shape, key) as z.core.$ZodTypes;
    const fits = testOf(field);
    if (!fits || typeof key === "symbol" || key in Object.prototype) return undefined;
    const { def } = field._zod;
    fields.push({ key, fits, mayLack: def.type === "optional" && !def.innerType._zod.optin });
  }
  return (value, payload) => {
    if (!isBare(value, Object.prototype)) return false;
    const keys = Object.keys(value);
    let found = 0;
    for (const { key, fits, mayLack } of fields) {
      if (keys[found] === key && fits(value[key], payload)) found++;
      else if (!mayLack || key in value) return false;
    }
    return found === keys.length;
  };
}

/** Any other might be written as JSON that the test has not seen. */
function isBare(value: unknown, prototype: object): value is Record<string, unknown> {
  return (
    typeof value === "object" &&
    value !== null &&
    Object.getPrototypeOf(value) === prototype &&
    (value as { toJSON?: unknown }).toJSON === undefined
  );
}
