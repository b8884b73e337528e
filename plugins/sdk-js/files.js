/** Reads files from directories, granted by name. Paths are relative to the directory. */

import * as host from "haulout:plugin/files@0.1.0";

import { payloadOf } from "./types.js";

/**
 * The contents of a file, or `undefined` if there is no such file.
 * @param {string} directory
 * @param {string} path
 * @returns {Uint8Array | undefined}
 */
export function read(directory, path) {
  return found(host.read, directory, path);
}

/**
 * The text of a UTF-8 file, or `undefined` if there is no such file.
 * @param {string} directory
 * @param {string} path
 * @returns {string | undefined}
 */
export function readText(directory, path) {
  const contents = read(directory, path);
  try {
    return contents && new TextDecoder("utf-8", { fatal: true }).decode(contents);
  } catch (error) {
    throw new Error(`\`${path}\` in directory \`${directory}\` is not UTF-8`, { cause: error });
  }
}

/**
 * The sorted names in a folder, or `undefined` if there is no such folder.
 * @param {string} directory
 * @param {string} [path]
 * @returns {string[] | undefined}
 */
export function names(directory, path = "") {
  return found(host.list, directory, path);
}

/**
 * @template T
 * @param {(directory: string, path: string) => T} reader
 * @param {string} directory
 * @param {string} path
 * @returns {T | undefined}
 */
function found(reader, directory, path) {
  try {
    return reader(directory, path);
  } catch (error) {
    const { tag, val } = payloadOf(error);
    if (tag === "not-found") return undefined;
    const message = `cannot read \`${path}\` in directory \`${directory}\`: ${val}`;
    throw new Error(message, { cause: error });
  }
}
