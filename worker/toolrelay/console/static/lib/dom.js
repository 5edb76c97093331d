// Building the page. Text only ever becomes a text node, so nothing that a function or an API says is markup.

const DIRECTION_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

/** An element, such as h("p.muted", {title: "…"}, "text"). The attributes may be left out, and `onclick` listens. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, children);
}

export function svg(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

/** Replaces an element's children. As in `h`, lists are flattened, and null and false are left out. */
export function show(element, ...children) {
  const given = children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  element.replaceChildren(...given.map((child) => (typeof child === "string" ? inReadingOrder(child) : child)));
  return element;
}

/** Spells out the characters that would turn the text after them round, as in a request or a confirmation. */
function inReadingOrder(text) {
  return text.replace(DIRECTION_CONTROLS, (control) => `\\u${control.charCodeAt(0).toString(16)}`);
}

/** Wraps `draw` so that it skips data that it has drawn already, which would lose the focus and the selection. */
export function whenChanged(draw) {
  let drawn;
  return (data) => {
    const json = JSON.stringify([data]);
    if (json === drawn) return;
    drawn = json;
    draw(data);
  };
}

function fill(element, classes, children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return show(element, children);
}
