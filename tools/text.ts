import { content, service, ToolError, tool } from "toolpost";

export const text = service("text", {
  description: "Two ways to describe a tool without zod.",
  tools: {
    // A raw JSON Schema, and a result with blocks for a model and metadata for a program.
    count: tool({
      description: "Count the words in a text.",
      input: {
        type: "object",
        properties: { text: { type: "string", maxLength: 100_000 } },
        required: ["text"],
        additionalProperties: false,
      },
      effect: "read",
      run(input) {
        const segments = new Intl.Segmenter("en", { granularity: "word" }).segment(
          String(input.text),
        );
        let words = 0;
        for (const { isWordLike } of segments) if (isWordLike) words++;
        return content([{ type: "text", text: `The text has ${words} words.` }], { words });
      },
    }),

    // No schema: the tool takes any JSON object, and checks it itself.
    slug: tool({
      description: 'Turn a title into a URL slug. Send { "title": "Some text" }.',
      returns: "The slug, as a string.",
      effect: "read",
      run({ title }) {
        if (typeof title !== "string") throw new ToolError('Send { "title": "Some text" }.');
        return (title.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? []).join("-");
      },
    }),
  },
});
