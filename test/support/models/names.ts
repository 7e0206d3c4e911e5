/** A model of every built-in provider. */
export const MODELS = [
  "openai/gpt-6.2-sol",
  "anthropic/claude-sonnet-5-6",
  "compatible/local",
  "ollama/qwen3",
  "groq/llama-3.3-70b-versatile",
  "gemini/gemini-3.6-flash",
  "openrouter/anthropic/claude-sonnet-5.6",
  "mistral/mistral-large-latest",
  "deepseek/deepseek-v4-pro",
  "workers-ai/@cf/openai/gpt-oss-120b",
];

export const PROVIDERS = MODELS.map((model) => model.split("/")[0]);
