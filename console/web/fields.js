// Controls that read and write one property of an object.
import { el } from './dom.js';

export const field = (title, control) => el('label.field', title, control);

export function input(object, name, attributes = {}) {
  const node = el('input', { name, spellcheck: 'false', autocomplete: 'off', ...attributes });
  const property = node.type === 'checkbox' ? 'checked' : 'value';
  node[property] = object[name];
  node.oninput = () => {
    object[name] = node.type === 'number' ? Number(node.value) : node[property];
  };
  return node;
}

export const checkbox = (object, name, attributes) => input(object, name, { type: 'checkbox', ...attributes });

// Each choice is a value, or [value, title].
export function select(object, name, choices, changed) {
  const options = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  if (!options.some(([value]) => value === object[name])) object[name] = options[0][0];
  const node = el(
    'select',
    { name },
    options.map(([value, title]) => el('option', { value, selected: value === object[name] }, title)),
  );
  node.oninput = () => {
    object[name] = node.value;
    changed?.();
  };
  return node;
}
