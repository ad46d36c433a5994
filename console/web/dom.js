// Pages are built only from here, where every string becomes a text node or an attribute's value, and never markup.

const svgTags = new Set(['svg', 'path']);

const nodesOf = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child !== null && child !== undefined && child !== false && child !== '')
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));

// el('a.quiet', {href}, 'text') makes an element. Attributes named on… are handlers.
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const node = svgTags.has(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) node[name] = value;
    else if (value !== false && value !== undefined) node.setAttribute(name, value === true ? '' : value);
  }
  node.append(...nodesOf(children));
  return node;
}

export const fill = (parent, ...children) => parent.replaceChildren(...nodesOf(children));

// patch is fill for live pages. It keeps the nodes that it can, and with them the selection, the focus
// and a click under way.
export function patch(parent, ...children) {
  const nodes = nodesOf(children);
  nodes.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (node instanceof Text) {
      if (old.data !== node.data) old.data = node.data;
    } else {
      for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of node.attributes)
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      old.onclick = node.onclick;
      patch(old, [...node.childNodes]);
    }
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild.remove();
}

export const link = (page, query = {}) => `#/${page}?${new URLSearchParams(query)}`;
export const badge = (word) => el('span.badge', { 'data-state': word }, word);
export const notice = (kind, text) => text && el(`p.notice.${kind}`, text);
export const empty = (text) => el('p.empty', text);
export const stat = (label, value) => el('div.stat', el('span', label), el('b', value));
export const card = (title, aside, ...body) =>
  el('section.card', el('div.card-head', el('h2', title), el('div.aside', aside)), body);
export const heading = (title, below, ...beside) =>
  el('div.heading', el('div.title', el('h1', title), beside), el('p.quiet', below));

// grid draws rows under columns, each [title, cell of a row, the cells' class].
export function grid(columns, rows, whenEmpty) {
  if (!rows.length) return empty(whenEmpty);
  return el(
    'div.scroll',
    el(
      'table',
      el(
        'thead',
        el(
          'tr',
          columns.map(([title, , kind]) => el('th', { class: kind }, title)),
        ),
      ),
      el(
        'tbody',
        rows.map((row) =>
          el(
            'tr',
            columns.map(([, cell, kind]) => el('td', { class: kind }, cell(row))),
          ),
        ),
      ),
    ),
  );
}

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: 'application/json' }));
  el('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
