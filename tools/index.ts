import { orders } from "./orders.ts";
import { text } from "./text.ts";
import { time } from "./time.ts";

export default [time, orders, text];
