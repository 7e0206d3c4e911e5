export type Resource = object;
