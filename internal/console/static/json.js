// Works on JSON as text, because JSON.parse rounds long numbers and drops repeated keys.

const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;

/**
 * Returns the source of an object's member, with the white space around it.
 * @param {string} object @param {string} name
 */
export function memberSource(object, name) {
  let depth = 0, previous = "", start = -1;
  for (const { 0: token, index } of object.matchAll(tokens)) {
    if (depth === 1 && start >= 0 && (token === "," || token === "}")) return object.slice(start, index);
    if (depth === 1 && token === ":" && previous === `"${name}"`) start = index + 1;
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    previous = token;
  }
  return undefined;
}

/** Changes nothing but the white space between tokens. @param {string} json */
export function indent(json) {
  let depth = 0, out = "", opened = false;
  const newline = () => "\n" + "  ".repeat(Math.min(depth, 16)); // or deep nesting would grow quadratically
  for (const [token] of json.matchAll(tokens)) {
    const closes = token === "}" || token === "]";
    if (closes) depth--;
    if (closes !== opened) out += newline();
    opened = token === "{" || token === "[";
    if (opened) depth++;
    out += token === "," ? "," + newline() : token === ":" ? ": " : token;
  }
  return out;
}

/** Returns the source of each object in an array. @param {string} array */
export function objectSources(array) {
  const objects = [];
  let depth = 0, start = 0;
  for (const { 0: token, index } of array.matchAll(tokens)) {
    if (token === "{" && depth++ === 0) start = index;
    if (token === "}" && --depth === 0) objects.push(array.slice(start, index + 1));
  }
  return objects;
}
