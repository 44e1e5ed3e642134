// Builds elements. Text only ever becomes text nodes, so nothing that a user wrote is parsed.

export const $ = id => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const { style, ...rest } = properties;
  const element = Object.assign(document.createElement(tag), rest);
  Object.assign(element.style, style);
  element.append(...children.flat().filter(child => child || child === 0));
  return element;
}

// Leaves the list alone if it has not changed, since that would close it under the user's hand.
export function setOptions(select, options, chosen) {
  if (JSON.stringify(options) !== JSON.stringify([...select.options].map(one => [one.value, one.text]))) {
    select.replaceChildren(...options.map(([value, text]) => el("option", { value }, text)));
  }
  if (select.value !== chosen) select.value = chosen;
}

// Only the rows in view exist. A row is kept while `describe` gives the same for it, and so are its focus and a drag.
export class LongList {
  #items = [];
  #rows = new Map();

  constructor(box, height, describe, build) {
    Object.assign(this, { box, height, describe, build, sheet: el("div"), inView: [] });
    box.append(this.sheet);
    box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(box);
  }

  show(items, emptyText) {
    this.#items = items;
    this.sheet.style.height = `${items.length * this.height}px`;
    if (items.length) delete this.box.dataset.empty;
    else this.box.dataset.empty = emptyText;
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.box.scrollTop / this.height) - 4);
    this.inView = this.#items.slice(first, first + Math.ceil(this.box.clientHeight / this.height) + 8);
    const rows = new Map();
    this.inView.forEach((item, at) => {
      const description = this.describe(item);
      const key = JSON.stringify(description);
      const row = this.#rows.get(key) ?? this.build(description);
      row.style.top = `${(first + at) * this.height}px`;
      rows.set(key, row);
    });
    for (const [key, row] of this.#rows) if (!rows.has(key)) row.remove();
    [...rows.values()].forEach((row, at) => {
      if (this.sheet.children[at] !== row) this.sheet.insertBefore(row, this.sheet.children[at] ?? null);
    });
    this.#rows = rows;
  }
}
