import { get } from './api.js';
import { el, fill, grid, notice } from './dom.js';
import { bytes, moment } from './format.js';

// browser lists a datasource's folders, and calls choose with a key to read and a file's name.
export function browser(datasource, choose) {
  const root = el('div.browser');
  let wanted;
  const go = (title, prefix) => el('button.link', { onclick: () => show(prefix) }, title);

  async function show(prefix) {
    wanted = prefix;
    const listing = await get('objects', { datasource, prefix }).catch((error) => ({ error }));
    if (wanted !== prefix) return;
    const steps = prefix.split('/').slice(0, -1);
    const file = listing.objects?.find((o) => !o.key.endsWith('/') && o.size > 0);
    fill(
      root,
      el(
        'div.crumbs',
        el(
          'div',
          go(datasource, ''),
          steps.map((step, i) => [' / ', go(step, `${steps.slice(0, i + 1).join('/')}/`)]),
        ),
        prefix && el('button', { onclick: () => choose(prefix, file?.key ?? '') }, 'Read this folder'),
      ),
      listing.error
        ? notice('bad', listing.error.message)
        : grid(
            [
              [
                'Name',
                ({ key }) =>
                  key.endsWith('/')
                    ? go(key.slice(prefix.length), key)
                    : el('button.link', { onclick: () => choose(key, key) }, key.slice(prefix.length)),
              ],
              ['Size', (o) => (o.key.endsWith('/') ? '' : bytes(o.size)), 'number'],
              ['Modified', (o) => moment(o.modified), 'number'],
            ],
            listing.objects,
            'There is nothing here.',
          ),
      listing.more &&
        notice('info', 'Only the start of this folder is listed. For the rest, type a name or a wildcard.'),
    );
  }
  show('');
  return root;
}
