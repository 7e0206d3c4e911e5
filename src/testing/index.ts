/// <reference types="@cloudflare/vitest-plugin/types" />
export { Directory, Session } from "./objects.ts";
export { type ScriptedModel, type ScriptedTurn, scriptedModel } from "./scripted-model.ts";
export { type TestOptions, type TestWorker, testWorker } from "./test-worker.ts";
