/// <reference types="@cloudflare/vitest-plugin/types" />

export { checkTool, type ToolCheck } from "./check-tool.ts";
export { forEachCrash } from "./crashes.ts";
export { Directory, Session } from "./objects.ts";
export {
  type ScriptedAnswer,
  type ScriptedModel,
  type ScriptedTurn,
  scriptedModel,
} from "./scripted-model.ts";
export { type ApiOptions, type TestOptions, type TestWorker, testWorker } from "./test-worker.ts";
