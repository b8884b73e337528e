/** Keeps messages short, however large the cluster. */

const ITEMS_SHOWN = 3;
const CHARACTERS_SHOWN = 500;

/**
 * Names the first few items and counts the rest: `a, b, c and 40 more`.
 * @param {Iterable<unknown>} items
 * @returns {string}
 */
export function summary(items) {
  const all = [...items];
  const shown = all.slice(0, ITEMS_SHOWN).map(String);
  if (all.length > ITEMS_SHOWN) shown.push(`${all.length - ITEMS_SHOWN} more`);
  const last = shown.pop() ?? "";
  return shown.length > 0 ? `${shown.join(", ")} and ${last}` : last;
}

/**
 * Cuts text that someone else wrote to 500 characters.
 * @param {string} text
 * @returns {string}
 */
export function clip(text) {
  // A character is one or two code units, and is never cut in half.
  const start = [...text.slice(0, 2 * CHARACTERS_SHOWN)].slice(0, CHARACTERS_SHOWN).join("");
  return start.length < text.length ? `${start}…` : text;
}
