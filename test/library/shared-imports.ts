// Vitest shares the promise of each import among all who ask for it. These tests crash objects at
// any moment, and a promise that belongs to a crashed object never settles, so every later import of
// that module would hang. Here each is loaded by the object that runs the tests, and only once.
import { runInRunnerObject } from "cloudflare:test-internal";

const runner = globalThis.__vitest_mocker__.moduleRunner;
const { cachedModule, cachedRequest } = Object.getPrototypeOf(runner);

runner.cachedModule = (url, ...rest) => {
  const known = runner.evaluatedModules.getModuleByUrl(url);
  return known?.meta ? known : runInRunnerObject(() => cachedModule.call(runner, url, ...rest));
};

runner.cachedRequest = (url, module, ...rest) => {
  const load = () => cachedRequest.call(runner, url, module, ...rest);
  return module.promise ? load() : runInRunnerObject(load);
};
