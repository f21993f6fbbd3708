// Building elements. Strings only ever become text nodes or attribute values, never markup.

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") {
      // The Content-Security-Policy forbids the style attribute, and allows its object model.
      for (const property in value) element.style.setProperty(property, value[property]);
    } else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/** `h("a.button", {href}, "Text")`. Attributes are optional; empty children are dropped. */
export const h = (selector, ...children) =>
  build((tag) => document.createElement(tag), selector, children);

export const svg = (selector, ...children) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, children);

export const fill = (element, ...children) => element.replaceChildren(...nodes(children));

/** As `fill`, but content that is already there keeps its focus and its selection. */
export function update(element, ...children) {
  const wanted = element.cloneNode();
  fill(wanted, children);
  if (!wanted.isEqualNode(element)) fill(element, [...wanted.childNodes]);
}

export function save(blob, filename) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
