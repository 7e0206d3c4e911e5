// Text from a tool, a user or a model, made fit for a terminal or a spreadsheet.

const UNPRINTABLE = /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu;

/**
 * Spells out the characters with which text from a tool or a model could drive the terminal or
 * reorder what it shows. JSON stays valid and keeps its value.
 */
export function printable(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(UNPRINTABLE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Text that a spreadsheet would run as a formula, or change by reading it as a number or a date. */
const NOT_READ_AS_TEXT = /^\s*[=+\-@＝＋－＠]|^[\t\n]|^[\s($.]*\d[\d\s.,:/%)e+-]*$/i;

/** A whole number that it shows as it is, and a day, which it is meant to read as one. */
const SURVIVES = /^(0|[1-9]\d{0,10}|\d{4}-\d\d-\d\d)$/;

/** One record of CSV. Text is quoted, and gets a `'` in front if it would not stay text otherwise. */
export function csvLine(cells: (string | number | undefined)[]): string {
  const field = (cell: string | number | undefined): string => {
    if (typeof cell !== "string") return String(cell ?? "");
    const text = printable(cell).replaceAll('"', '""');
    return `"${NOT_READ_AS_TEXT.test(text) && !SURVIVES.test(text) ? "'" : ""}${text}"`;
  };
  return cells.map(field).join(",");
}
