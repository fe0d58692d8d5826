// Asks for a token, in place of a page that needs one.
/** @import { Page } from "../types.js" */
import { form } from "../actions.js";
import { token } from "../api.js";
import { h, valueOf } from "../dom.js";
import { go } from "../links.js";
import { field, input, notice } from "../parts.js";

/** @returns {Page} */
export function tokenPage() {
  const refused = token.get() !== null;
  const body = [
    h("h1", {}, "This server needs a token"),
    refused && notice("bad", "That token was refused", "It may be mistyped, or may have been withdrawn."),
    field("Token", input("token", { type: "password", required: true, "data-focus": true }), "Kept in this tab only, until you close it or choose Forget token."),
  ];
  return {
    title: "Token",
    body: form({ class: "card token" }, body, h("button", { class: "primary" }, "Continue"), (filled) => {
      const value = valueOf(filled, "token").replace(/^Bearer\s+/i, "");
      if (!/^[ -~]+$/.test(value)) throw new Error("A token is plain ASCII; copy it again, without what surrounds it.");
      token.set(value);
      go();
    }),
  };
}
