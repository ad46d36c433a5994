import { get, ofPipeline } from './api.js';
import { card, el, empty, fill, grid, heading, link, notice } from './dom.js';
import { count, moment, plural } from './format.js';

function extent({ letters, count: total, more }) {
  if (more) return `The newest ${letters.length} of the first ${count(total)}; there are more`;
  return letters.length < total ? `The newest ${letters.length} of ${count(total)}` : plural(total, 'record');
}

export function deadLettersPage(root, query, { pipelines }) {
  const name = query.get('pipeline') ?? (pipelines.find((p) => p.deadLetters > 0) ?? pipelines[0]).name;
  const list = el('div', empty('Reading the dead letters…'));
  const load = async () => {
    try {
      const found = await get(ofPipeline(name, '/dead-letters'));
      fill(
        list,
        card(
          name,
          [extent(found), el('button', { onclick: load }, 'Refresh')],
          grid(
            [
              [
                'Record',
                (l) => [`${l.topic} / ${l.partition} @ ${l.offset}`, el('div.quiet', moment(l.timestamp))],
                'whole',
              ],
              ['Reason', (l) => l.reason, 'reason'],
              ['Key', (l) => l.key, 'code key'],
              ['Value', (l) => l.value, 'code'],
            ],
            found.letters,
            'There are no dead letters.',
          ),
        ),
      );
    } catch (error) {
      fill(list, notice('bad', error.message));
    }
  };
  fill(
    root,
    heading('Dead letters', [
      'Records that could not be applied. Fix the cause, then run ',
      el('code', 'lakefeed dead-letters replay'),
      '.',
    ]),
    pipelines.length > 1 &&
      el(
        'nav.choices',
        { 'aria-label': 'Pipelines' },
        pipelines.map((p) =>
          el(
            'a',
            { href: link('dead-letters', { pipeline: p.name }), 'aria-current': p.name === name && 'page' },
            p.name,
          ),
        ),
      ),
    list,
  );
  load();
}
