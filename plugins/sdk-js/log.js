/** Writes to the operator's log. Without the `log` grant, lines are discarded. */

import { write } from "haulout:plugin/log@0.1.0";

/** @type {(message: unknown) => void} Logs a detail that helps to debug the plugin. */
export const debug = (message) => write("debug", String(message));

/** @type {(message: unknown) => void} Logs an ordinary event. */
export const info = (message) => write("info", String(message));

/** @type {(message: unknown) => void} Logs something that may need attention. */
export const warn = (message) => write("warn", String(message));

/** @type {(message: unknown) => void} Logs a fault. */
export const error = (message) => write("error", String(message));
