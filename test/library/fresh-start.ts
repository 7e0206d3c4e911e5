// Test files take turns in one workerd. Each finds empty storage, and modules with no state.
import { testWorker } from "toolpost/testing";
import { afterAll, vi } from "vitest";

afterAll(async () => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllGlobals();
  await testWorker({});
  vi.resetModules();
});
