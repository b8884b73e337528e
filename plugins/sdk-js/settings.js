/** Declares a plugin's settings, and reads the user's JSON or says what is wrong. */

/** @import { Json } from "./types.js" */

import { clip } from "./text.js";
import { dictionary } from "./types.js";

/**
 * What a setting may be. Without a default it is required, unless it is `optional`.
 * @template T
 * @typedef {object} Setting
 * @property {Record<string, Json>} schema
 * @property {(value: Json, path: string[]) => T} read
 * @property {boolean} isRequired
 */

/**
 * @template T
 * @typedef {{ description?: string, default?: T }} Options
 */

/** @typedef {Record<string, Setting<unknown>>} Fields */

/**
 * @template {Fields} F
 * @typedef {{ [Key in keyof F]: ReturnType<F[Key]["read"]> }} Values
 */

/** A setting is wrong. */
export class SettingsError extends Error {
  /**
   * @param {string[]} path The keys and list indexes that lead to it.
   * @param {string} message
   */
  constructor(path, message) {
    super(message);
    this.path = path;
  }
}

/** The types that a setting can have. */
export const setting = {
  /** @type {(options?: Options<string>) => Setting<string>} */
  string: scalar("string", "a string", (value) => typeof value === "string"),
  /** @type {(options?: Options<number>) => Setting<number>} */
  integer: scalar("integer", "a whole number", Number.isSafeInteger),
  /** @type {(options?: Options<number>) => Setting<number>} */
  number: scalar("number", "a number", Number.isFinite),
  /** @type {(options?: Options<boolean>) => Setting<boolean>} */
  boolean: scalar("boolean", "true or false", (value) => typeof value === "boolean"),

  /** @type {<const T extends string>(choices: T[], options?: Options<NoInfer<T>>) => Setting<T>} */
  oneOf: (choices, options) =>
    declare({ enum: choices }, options, (value, path) => {
      expect(choices.includes(value), `one of ${JSON.stringify(choices)}`, value, path);
      return value;
    }),

  /** @type {<T>(item: Setting<T>, options?: Options<T[]>) => Setting<T[]>} */
  list: (item, options) =>
    declare({ type: "array", items: item.schema }, options, (value, path) => {
      expect(Array.isArray(value), "a list", value, path);
      return [...value].map((each, index) => item.read(each, [...path, String(index)]));
    }),

  /**
   * @type {<T>(item: Setting<T>, options?: Options<Record<string, T>>)
   *   => Setting<Record<string, T | undefined>>}
   */
  map: (item, options) =>
    declare({ type: "object", additionalProperties: item.schema }, options, (value, path) =>
      dictionary(keysOf(value, path).map((key) => [key, item.read(value[key], [...path, key])])),
    ),

  /**
   * @type {<F extends Fields>(fields: F, options?: Options<Partial<Values<F>>>)
   *   => Setting<Values<F>>}
   */
  object: (fields, options) => {
    const members = Object.entries(fields);
    const schema = {
      type: "object",
      properties: Object.fromEntries(members.map(([key, member]) => [key, member.schema])),
      required: members.filter(([, member]) => member.isRequired).map(([key]) => key),
      additionalProperties: false,
    };
    return declare(schema, options, (value, path) => readObject(fields, value, path));
  },

  /** @type {<T>(inner: Setting<T>) => Setting<T | undefined>} */
  optional: ({ schema, read }) => ({
    schema: { description: schema.description, anyOf: [schema, { type: "null" }] },
    read: (value, path) => (value === undefined || value === null ? undefined : read(value, path)),
    isRequired: false,
  }),
};

/**
 * @template T
 * @param {Record<string, Json>} schema
 * @param {Options<unknown> | undefined} options
 * @param {Setting<T>["read"]} read
 * @returns {Setting<T>}
 */
function declare(schema, options, read) {
  const fallback = options?.default;
  return {
    schema: { ...schema, ...options },
    read: (value, path) => read(value === undefined ? fallback : value, path),
    isRequired: fallback === undefined,
  };
}

/**
 * @param {string} type
 * @param {string} what
 * @param {(value: Json) => boolean} accepts
 * @returns {(options?: Options<unknown>) => Setting<Json>}
 */
function scalar(type, what, accepts) {
  return (options) =>
    declare({ type }, options, (value, path) => {
      expect(accepts(value), what, value, path);
      return value;
    });
}

/**
 * @param {Fields} fields
 * @param {Json} value
 * @param {string[]} path
 * @returns {Json}
 */
function readObject(fields, value, path) {
  const known = Object.keys(fields);
  // First, so that a misspelt key is not reported as a missing one.
  const unknown = keysOf(value, path).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    const hint =
      known.length > 0 ? `the keys are \`${known.join("`, `")}\`` : "no settings are taken here";
    throw new SettingsError([...path, unknown], `unknown key \`${unknown}\`; ${hint}`);
  }
  const members = Object.entries(fields).map(([key, member]) => {
    const isGiven = Object.hasOwn(value, key);
    if (member.isRequired && !isGiven) throw new SettingsError(path, `missing field \`${key}\``);
    return [key, member.read(isGiven ? value[key] : undefined, [...path, key])];
  });
  return Object.fromEntries(members);
}

/**
 * @param {Json} value
 * @param {string[]} path
 * @returns {string[]}
 */
function keysOf(value, path) {
  expect(value instanceof Object && !Array.isArray(value), "a map", value, path);
  return Object.keys(value);
}

/**
 * @param {boolean} isRight
 * @param {string} what
 * @param {Json} value
 * @param {string[]} path
 * @returns {void}
 */
function expect(isRight, what, value, path) {
  if (!isRight) {
    throw new SettingsError(path, `expected ${what}, found ${clip(JSON.stringify(value))}`);
  }
}
