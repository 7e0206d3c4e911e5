import type { Provider } from "./provider.ts";

export const BUILT_IN: Record<string, Provider> = {
  offline: {
    limits: { contextTokens: 128_000, outputTokens: 4096 },
    generate: async (request) => (await import("./offline/demo.ts")).generate(request),
  },
};
