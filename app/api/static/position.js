// Keeps the reader's position, which is the focus, the scrolling, and what is typed or unfolded, across a redraw and for Back.

/** Each control by a key that the same control has in the next drawing. @param {HTMLElement} main */
function controlsOf(main) {
  /** @type {Map<string, HTMLElement>} */
  const controls = new Map();
  /** @type {Map<string, number>} */
  const repeats = new Map();
  /** @type {NodeListOf<HTMLElement>} */
  const found = main.querySelectorAll("a, button, input, select, summary, [tabindex]");
  for (const control of found) {
    const names = ["data-focus", "name", "href", "aria-label"].map((name) => control.getAttribute(name));
    const key = `${control.closest(".stage") !== null} ${names.find(Boolean) ?? control.textContent}`;
    repeats.set(key, (repeats.get(key) ?? 0) + 1);
    controls.set(`${repeats.get(key)} ${key}`, control);
  }
  return controls;
}

/** @param {HTMLElement} main */
const scrollersOf = (main) => [main, ...main.querySelectorAll(".panel, pre")];

/** Gives a function that takes a later drawing to the present position. @param {HTMLElement} main */
export function positionIn(main) {
  const controls = [...controlsOf(main)];
  const focused = controls.find(([, control]) => control === document.activeElement)?.[0] ?? "";
  const scrolled = scrollersOf(main).map((scroller) => scroller.scrollTop);
  const unfolded = controls.filter(([, control]) => control.matches("[open] > summary")).map(([key]) => key);
  const fields = controls.flatMap(([key, field]) => {
    if (!(field instanceof HTMLInputElement) || field.selectionStart === null) return [];
    const typed = field.value === field.defaultValue ? null : field.value;
    return [{ key, typed, start: field.selectionStart, end: field.selectionEnd }];
  });
  return () => {
    const now = controlsOf(main);
    for (const { key, typed, start, end } of fields) {
      const field = now.get(key);
      if (!(field instanceof HTMLInputElement)) continue;
      field.value = typed ?? field.value;
      if (key === focused) field.setSelectionRange(start, end);
    }
    for (const key of unfolded) now.get(key)?.parentElement?.setAttribute("open", "");
    for (const [at, scroller] of scrollersOf(main).entries()) scroller.scrollTop = scrolled[at] ?? 0;
    if ([document.body, main].some((one) => one === document.activeElement))
      (now.get(focused) ?? main).focus({ preventScroll: true });
  };
}

/**
 * Put a drawing in place of the last, around the field that has the focus. That field stays in the document, since
 * nothing can give back an open dropdown or half a date.
 * @type {(main: HTMLElement, fresh: HTMLElement) => void}
 */
export function replaceAround(main, fresh) {
  const [key = "", field] = [...controlsOf(main)].find(([, control]) => control === document.activeElement) ?? [];
  const twin = controlsOf(fresh).get(key);
  const [kept, drawn] = [pathTo(field, main), pathTo(twin, fresh)];
  const isSame = kept.length === drawn.length && kept.every((one, at) => one.tagName === drawn[at].tagName);
  if (!(isField(field) && isField(twin) && isSame)) return main.replaceChildren(...fresh.childNodes);
  for (const [at, old] of kept.entries()) {
    const siblings = [...(drawn[at].parentNode?.childNodes ?? [])];
    for (const other of [...(old.parentNode?.childNodes ?? [])]) if (other !== old) other.remove();
    old.before(...siblings.slice(0, siblings.indexOf(drawn[at])));
    old.after(...siblings.slice(siblings.indexOf(drawn[at]) + 1));
    old.className = drawn[at].className;
  }
  if (field instanceof HTMLInputElement) {
    const isTyped = field.value !== field.defaultValue;
    if (field.defaultValue !== twin.value) field.defaultValue = twin.value; // to set it clears half a date
    if (!isTyped && field.value !== twin.value) field.value = twin.value;
  } else if (field.value !== twin.value) field.replaceChildren(...twin.childNodes);
}

/** @param {Element | undefined} control @returns {control is HTMLInputElement | HTMLSelectElement} */
const isField = (control) => Boolean(control?.matches("select, input:not([type=range])"));

/** The elements from one inside `root` up to that. @type {(inner: Element | null | undefined, root: Element) => Element[]} */
const pathTo = (inner, root) => (inner && inner !== root ? [inner, ...pathTo(inner.parentElement, root)] : []);

/** What the link that was last clicked leads to, as the selector in its `data-shows`. @type {string | undefined} */
let wanted;
addEventListener("click", ({ target }) => {
  wanted = (target instanceof Element && target.closest("[data-shows]")?.getAttribute("data-shows")) || undefined;
});

/** Bring the beginning of that into view. @param {HTMLElement} main */
export function showWanted(main) {
  const element = wanted && main.querySelector(wanted);
  wanted = undefined;
  if (!element) return;
  const [{ top }, room] = [element.getBoundingClientRect(), main.getBoundingClientRect()];
  if (top < room.top || top > room.top + room.height / 2) element.scrollIntoView();
}
