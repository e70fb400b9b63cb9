/// <reference lib="dom" />
/// <reference lib="dom.iterable" />
/// <reference lib="dom.asynciterable" />

/** Makes an element. A string becomes a text node, so nothing that an agent says is ever HTML. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function byId<Type extends HTMLElement>(id: string): Type {
  return document.getElementById(id) as Type;
}

/** Puts two buttons in `slot`. Resolves with the choice, or with `false` once `signal` fires. */
export function choose(
  slot: HTMLElement,
  [yes, no]: readonly [string, string],
  signal: AbortSignal,
): Promise<boolean> {
  return new Promise((resolve) => {
    const button = (label: string, choice: boolean): HTMLElement =>
      Object.assign(element("button", choice ? "primary" : "", label), {
        onclick: () => (slot.replaceChildren(), resolve(choice)),
      });
    slot.replaceChildren(button(no, false), button(yes, true));
    if (signal.aborted) resolve(false);
    signal.addEventListener("abort", () => resolve(false), { once: true });
  });
}
