export type Prompt = object;
