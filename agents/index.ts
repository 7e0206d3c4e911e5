import { support } from "./support.ts";

export default [support];
