// The buttons that change something on the server.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { say } from "./remarks.js";
import { acted } from "./screen.js";

/**
 * `bodyOf` gets what is in the view's field `note`, if it `takesNote`. A failure shows in the view's remark `action`.
 * @type {(text: string, path: string, bodyOf: (note: string) => object, options?: {type?: string, takesNote?: boolean}) => HTMLElement}
 */
export function actionButton(text, path, bodyOf, { type = "button", takesNote = true } = {}) {
  /** @returns {HTMLInputElement | null} */
  const noteOnScreen = () => (takesNote ? document.querySelector("input[name=note]") : null);
  const button = h("button.button.quiet", { type }, text);
  button.onclick = async () => {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true"; // `disabled` would lose the focus
    say("action");
    try {
      await ask(`wakeline/v1/${path}`, {}, bodyOf(noteOnScreen()?.value ?? ""));
      Object.assign(noteOnScreen() ?? {}, { value: "" });
      acted();
    } catch (error) {
      say("action", `“${text}” failed. ${/** @type {Error} */ (error).message}`);
      button.ariaDisabled = null;
    }
  };
  return button;
}
