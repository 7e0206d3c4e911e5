import { expect, test } from "vitest";
import { messagesOf } from "../../../src/models/chat/messages.ts";

test("OpenRouter is sent a turn's reasoning for as long as its run lasts, steered or not", () => {
  const turn = (text) => ({
    role: "assistant",
    content: "Yes.",
    model: "openrouter/m",
    replay: { details: [{ text }] },
  });
  const said = (midRun) => ({ role: "user", content: "Hi", midRun });
  const sent = (...messages) =>
    JSON.parse(`[${messagesOf({ provider: "openrouter", model: "m", messages }, {})}]`)
      .flatMap(({ reasoning_details = [] }) => reasoning_details)
      .map(({ text }) => text);

  const history = [said(), turn("old"), said(), turn("a"), said(true), turn("b"), said(true)];
  expect(sent(...history)).toEqual(["a", "b"]);
  expect(sent(...history, said())).toEqual([]);
});
